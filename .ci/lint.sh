cargo fmt --all --check
cargo clippy --workspace --all-targets -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --no-deps --lib

# The fuzz targets are a workspace of their own, held to the same versions.
cp Cargo.lock tests/fuzz/
cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
cargo clippy --manifest-path tests/fuzz/Cargo.toml -- -D warnings
