# What `infer` writes must compile with no warning, and read and write its table unchanged.
# Other designs: INFER_SEEDS='100 200' .ci/run infer
install_python_tools
install_node_tools
start_ministack endpoint

models=(library=tests/infer/library.json)
shop=../shared/data/AnOnlineShop_14.json
if [ -f $shop ]; then models+=("shop=$shop"); else echo "skipped: the online shop needs $shop"; fi

infer() {
    AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy \
        "$CARGO_TARGET_DIR/debug/dynasharp" infer --all --region us-east-1 --endpoint-url "$endpoint" "$@"
}

cargo build --bin dynasharp
modules=$CARGO_TARGET_DIR/inferred
rm -rf "$modules" && mkdir "$modules"
tables=$("$python" tests/python/tables_to_infer.py "$endpoint" ${INFER_SEEDS:-1 60} "${models[@]}")
for table in $tables; do
    infer --table "$table" >"$modules/$table.rs"
    echo "$table = \"$modules/$table.rs\"," >>"$scratch/list"
done
echo "cases! { $(cat "$scratch/list") }" >"$modules/cases"
DYNASHARP_INFERRED=$modules/cases example inferred "$endpoint"

for model in "${models[@]}"; do
    infer "${model#*=}" | diff - "$modules/${model%%=*}.rs"
done
# rustfmt measures some scripts' letters otherwise than we do.
rm "$modules"/hostile_*
rustfmt --check --edition 2024 --config use_small_heuristics=Default "$modules"/*.rs
