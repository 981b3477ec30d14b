# The suite on a third server.
install_python_tools

start_ministack DYNASHARP_TEST_ENDPOINT
# Where a stored value is not text, DynamoDB's `begins_with` is false, and ministack's is an error.
cargo test --test integration -- --test-threads 1 --nocapture \
    --skip conditions_agree_with_what_a_read_gives
