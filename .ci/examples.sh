example shop | expect_lines 'by_author' 'Paid: orders [1]' 'Placed: orders []'
example cart | expect_lines 'list_append(if_not_exists(' 'total_cents: 1650' 'promo_codes: {"SAVE10"}, item_count: 2'
example totals | expect_lines 'alice has ordered for 1749 cents' 'bob has ordered for 0 cents'
example leader | expect_lines 'worker 2 must wait' 'worker 2 leads with token 2' 'Err(LeaseLost)' 'is by worker 2'
example similar | expect_lines 'password: Resetting a forgotten password' 'damaged: Returning a damaged parcel'

model=../shared/data/AnOnlineShop_14.json
if [ -f "$model" ]; then
    example adopt "$model" | expect_lines \
        '9 items: 1 invoice, 1 order, 2 orderItem, 2 shipment, 3 shipmentItem' \
        'Shipments of that order: 88899, 98765' \
        '4 in warehouse 12345, 4 in warehouse 12376' \
        'through GSI1: 1 shipment, 2 shipmentItem' \
        'through GSI2: 2' \
        '1 have missing or stale index keys' \
        'Stock of warehouse 12376 in GSI2: 0' \
        'Backfill: 19 items read, 1 repaired' \
        'Stock of warehouse 12376 in GSI2: 1'
else
    echo "skipped: the adopt example needs $model"
fi
