# The suite on a third server.
install_python_tools

port=$(free_port)
BIND_HOST=127.0.0.1 GATEWAY_PORT=$port "$tools/python/bin/ministack" >"$scratch/ministack.log" 2>&1 &
wait_for_port "$port"
DYNASHARP_TEST_ENDPOINT=http://127.0.0.1:$port cargo test --test integration -- --test-threads 1 --nocapture
