//! Compiles and runs the Rust in the README and the manual, which know this crate as `shop`.

#[path = "../../docs/shop.rs"]
mod model;

pub use model::*;

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path, ".md"))]
        mod $name {}
    )*};
}

pages! {
    readme: "README",
    adopting: "docs/adopting",
    attributes: "docs/attributes",
    batches_and_transactions: "docs/batches-and-transactions",
    changing_a_model: "docs/changing-a-model",
    command_line: "docs/command-line",
    errors_and_retries: "docs/errors-and-retries",
    expressions: "docs/expressions",
    getting_started: "docs/getting-started",
    legacy_conditions: "docs/legacy-conditions",
    leases: "docs/leases",
    observing: "docs/observing",
    reads: "docs/reads",
    rules: "docs/rules",
    streams: "docs/streams",
    tables: "docs/tables",
    testing: "docs/testing",
    vectors: "docs/vectors",
    writes: "docs/writes",
}
