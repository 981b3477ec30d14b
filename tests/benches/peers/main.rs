//! dynasharp beside its Rust peers, in one process, on the same canned replies.
//!
//! `cargo bench --bench peers [-- FILTER]` runs the cases whose name holds `FILTER`. The method is
//! in docs/benchmarks.md.

mod canned;
mod cases;
mod compression;
mod hand;
mod loopback;
mod measure;
mod memory;
mod observed;
mod rules;
mod shapes;
mod stream_reader;
mod subjects;
mod vectors;

use measure::Bench;

fn main() {
    let bench = Bench::new(
        std::env::args().skip(1).find(|argument| !argument.starts_with("--")).unwrap_or_default(),
    );
    bench.heading();
    cases::run::<shapes::Tiny>(&bench);
    cases::run::<shapes::Typical>(&bench);
    cases::run::<shapes::Wide>(&bench);
    cases::run::<shapes::Nested>(&bench);
    cases::run::<shapes::Escapes>(&bench);
    cases::run::<shapes::Sets>(&bench);
    cases::run::<shapes::TimesAndIds>(&bench);
    cases::run::<shapes::SerdeField>(&bench);
    cases::run::<shapes::Reading>(&bench);
    cases::run::<shapes::Article>(&bench);
    cases::run::<shapes::Invoice>(&bench);
    cases::run::<shapes::Survey>(&bench);
    cases::run::<shapes::LargeText>(&bench);
    cases::run::<shapes::LargeBytes>(&bench);
    rules::run(&bench);
    vectors::run(&bench);
    compression::run(&bench);
    loopback::run(&bench);
    memory::run(&bench);
}
