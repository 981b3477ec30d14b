# The suite through the SDK's own serializer and parser, which so check ours. The histories have
# clients of both kinds already.
DYNASHARP_TEST_FROM_SDK=1 cargo test --test integration -- --skip compile_errors --skip history::
