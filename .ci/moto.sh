# The suite and the command line on a second server, and beside boto3, PynamoDB and ElectroDB.
install_python_tools
install_node_tools

# Serves on a free loopback port, and puts the URL in the variable named $1.
start_moto() {
    local port
    port=$(free_port)
    "$tools/python/bin/moto_server" --host 127.0.0.1 --port "$port" >"$scratch/$1.log" 2>&1 &
    wait_for_port "$port"
    export "$1=http://127.0.0.1:$port"
}

start_moto DYNASHARP_TEST_ENDPOINT
INITIAL_NO_AUTH_ACTION_COUNT=3 start_moto DYNASHARP_TEST_SIGNING_ENDPOINT
# moto is not safe for concurrent requests.
DYNASHARP_TEST_PYTHON=$python DYNASHARP_TEST_NODE=node DYNASHARP_TEST_NO_VECTORS=1 \
    cargo test --test integration -- --test-threads 1 --nocapture

admin() {
    AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy AWS_REGION=us-east-1 \
        example admin --endpoint-url "$DYNASHARP_TEST_ENDPOINT" "$@" </dev/null
}

seed() {
    "$python" tests/python/seed_shop.py "$DYNASHARP_TEST_ENDPOINT"
}

expect_status 2 admin plan
expect_status 1 admin audit
admin create
admin plan --json | "$python" -m json.tool
seed
expect_status 2 admin audit
expect_status 2 admin backfill --dry-run
admin backfill --checkpoint "$scratch/checkpoint"
admin audit --json --rate-limit 100 | expect_lines '"scanned": 1'
# With nobody to answer the prompt, nothing is removed.
expect_status 1 admin apply --remove-index by_hand
admin plan | expect_lines by_hand
admin apply --remove-index by_hand --yes
[[ $(admin plan) != *by_hand* ]]
