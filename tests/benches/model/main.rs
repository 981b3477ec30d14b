//! What users wait for and pay, on a model of the service. `cargo bench --bench model` prints the tables
//! of docs/benchmarks.md.

#[path = "../../model/mod.rs"]
mod model;

use std::time::Duration;

use model::Side::{Ours, Sdk};
use model::{Setup, loads, reads};

const USUAL: Setup = Setup::USUAL;

fn heading(columns: &[&str]) {
    println!("\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

fn times([ours, sdk]: [Duration; 2]) -> String {
    format!("{} | {} | {:.1}", ours.as_millis(), sdk.as_millis(), sdk.div_duration_f64(ours))
}

async fn gets() {
    heading(&["Gets", "p99, ms", "SDK", "Ratio", "More requests"]);
    for (name, setup, together) in [
        ("1.5% outliers", USUAL, 1),
        ("2% outliers, 64 at a time", Setup { outliers: 0.02, seed: 2, ..USUAL }, 64),
        (
            "1.2% outliers, 10 ms median",
            Setup { outliers: 0.012, median_millis: 10.0, seed: 3, ..USUAL },
            8,
        ),
        ("1.5% outliers, wide spread", Setup { spread: 0.5, seed: 4, ..USUAL }, 8),
        ("No outliers", Setup { outliers: 0.0, ..USUAL }, 1),
        ("No outliers, wide spread", Setup { outliers: 0.0, spread: 0.6, ..USUAL }, 8),
    ] {
        let ((ours, bill), (sdk, _)) = (
            reads::gets(Ours, setup, 20_000, together).await,
            reads::gets(Sdk, setup, 20_000, together).await,
        );
        println!(
            "| {name} | {} | {:.1}% |",
            times([ours, sdk]),
            bill.requests as f64 / 200.0 - 100.0
        );
    }
}

async fn streams() {
    heading(&["Streams", "ms", "SDK", "Ratio"]);
    for (pages, seed) in [(10, 1), (50, 2)] {
        let setup = Setup { items: pages * 1048, seed, ..USUAL };
        let both = [
            reads::streamed_query(Ours, setup, 23).await,
            reads::streamed_query(Sdk, setup, 23).await,
        ];
        println!("| A query of {pages} pages, consumer as slow as the service | {} |", times(both));
    }
    for (segments, consumer, per_milli) in
        [(4, "as slow", 4 * 23), (16, "as slow", 16 * 23), (8, "that takes no time", usize::MAX)]
    {
        let setup = Setup { items: segments as usize * 40 * 1048, ..USUAL };
        let both = [
            reads::parallel_scan(Ours, setup, segments, per_milli).await,
            reads::parallel_scan(Sdk, setup, segments, per_milli).await,
        ];
        println!("| A scan of {segments} segments, consumer {consumer} | {} |", times(both));
    }
}

async fn pages() {
    heading(&["Filtered pages", "Units over the least", "Requests"]);
    for (size, one_in) in [(10, 10), (25, 10), (100, 10), (25, 2), (25, 100)] {
        let (units, requests) =
            reads::filtered_pages(Setup { passing: 1.0 / f64::from(one_in), ..USUAL }, size, 300)
                .await;
        println!("| Of {size}, where 1 in {one_in} passes | {units:.2} | {requests:.2} |");
    }
}

async fn loads() {
    heading(&[
        "Loads, writes a second",
        "Share of the rate",
        "SDK",
        "Throttled requests",
        "Beside puts",
        "Puts that wait",
        "Puts that fail",
    ]);
    for (capacity, burst_seconds, item_bytes) in [
        (5.0, 1.0, 1000),
        (100.0, 1.0, 1000),
        (100.0, 30.0, 1000),
        (100.0, 1.0, 8000),
        (1000.0, 1.0, 1000),
        (1000.0, 0.2, 1000),
        (10_000.0, 1.0, 1000),
    ] {
        let setup = Setup { capacity, burst_seconds, item_bytes, ..USUAL };
        let count = (capacity * (burst_seconds + 30.0)) as usize;
        let ((ours, bill), (sdk, _)) =
            (loads::load(Ours, setup, count).await, loads::load(Sdk, setup, count).await);
        let share = |took: Option<_>| {
            took.map_or("gives up".to_owned(), |took| {
                format!("{:.0}%", 100.0 * loads::share_of_rate(setup, count, took))
            })
        };
        let (beside, puts) =
            loads::load_beside_puts(Setup { item_bytes: 1000, ..setup }, 2 * count).await;
        let slow = puts.iter().flatten().filter(|took| took.as_millis() > 250).count();
        println!(
            "| {capacity}, {burst_seconds} s saved up, {} KB items | {} | {} | {}% | {:.0}% | {}% | {} |",
            item_bytes / 1000,
            share(ours),
            share(sdk),
            100 * bill.throttled / bill.requests,
            100.0 * beside,
            100 * slow / puts.len(),
            puts.iter().filter(|took| took.is_none()).count(),
        );
    }
    heading(&["Loads with room", "ms", "8 SDK loops", "Ratio"]);
    for count in [2000, 10_000, 100_000] {
        let both = [
            loads::load(Ours, USUAL, count).await.0.unwrap(),
            loads::load(Sdk, USUAL, count).await.0.unwrap(),
        ];
        println!("| {count} items | {} |", times(both));
    }
    let (requests, failures) = loads::busy_item(USUAL, 64).await;
    println!("\n64 tasks that modify one item: {requests:.1} requests each, {failures} failed");
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    gets().await;
    streams().await;
    pages().await;
    loads().await;
}
