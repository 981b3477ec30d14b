# A project outside the checkout runs the README's program, and the guide's.
checkout=$PWD

# Runs the first Rust block of each page, with dynasharp from the source in $1.
run_outside() {
    local project=$scratch/outside page
    mkdir -p "$project/src"
    cp Cargo.lock "$project"
    cat >"$project/Cargo.toml" <<TOML
[package]
name = "outside"
edition = "2024"

[dependencies]
dynasharp = { $1, features = ["embedded", "jiff"] }
jiff = "1"
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }

[profile.dev]
debug = false

${2:-}
TOML
    for page in README.md docs/getting-started.md; do
        sed -n '/^```rust$/,/^```$/{/^```$/q;/^```/!p}' "$page" >"$project/src/main.rs"
        (cd "$project" && cargo run --quiet)
    done
}

cargo package --package dynasharp-derive --package dynasharp --no-verify
for crate in dynasharp dynasharp-derive; do
    mkdir "$scratch/$crate"
    tar -xzf "$CARGO_TARGET_DIR/package/$crate"-[0-9]*.crate -C "$scratch/$crate" --strip-components 1
done
run_outside "path = '$scratch/dynasharp'" "[patch.crates-io]
dynasharp-derive = { path = '$scratch/dynasharp-derive' }"

# The derive must work where the crate has another name.
(
    cd "$scratch/outside"
    sed -i 's/^dynasharp = { /mapper = { package = "dynasharp", /' Cargo.toml
    sed -i 's/dynasharp::/mapper::/; s/^struct /#[dynamo(crate = mapper)] &/' src/main.rs
    cargo run --quiet
)

git init --quiet --bare --initial-branch main "$scratch/origin"
git -C "$scratch/origin" fetch --quiet --update-shallow "$checkout" HEAD:main
CARGO_NET_GIT_FETCH_WITH_CLI=true run_outside "git = 'file://$scratch/origin'"
