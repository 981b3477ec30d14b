# The suite on a third server.
install_python_tools

port=$(free_port)
BIND_HOST=127.0.0.1 GATEWAY_PORT=$port "$tools/python/bin/ministack" >"$scratch/ministack.log" 2>&1 &
wait_for_port "$port"
# Where a stored value is not text, DynamoDB's `begins_with` is false, and ministack's is an error.
DYNASHARP_TEST_ENDPOINT=http://127.0.0.1:$port cargo test --test integration -- --test-threads 1 --nocapture \
    --skip conditions_agree_with_what_a_read_gives
