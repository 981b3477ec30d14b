manifest=dynasharp/Cargo.toml

tree=$(cargo tree --package dynasharp --edges normal --depth 1 --prefix none)
for optional in $(grep -oP '(?<="dep:)[^"]+' $manifest); do
    if grep "^$optional " <<<"$tree"; then
        echo "the default build depends on $optional" >&2
        exit 1
    fi
done

for feature in '' $(sed -n '/^\[features\]/,/^$/s/ = .*//p' $manifest); do
    cargo clippy --package dynasharp --features "$feature" -- -D warnings
done

# Any crate in a user's build can turn this on, and it changes how serde hands over numbers.
cargo test --test integration --features serde_json/arbitrary_precision -- values:: golden::
