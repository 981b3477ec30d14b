//! What an observer costs.

use dynasharp::Client;

use crate::canned::{ByOperation, config_with, page};
use crate::measure::{Bench, medians};
use crate::shapes::Shape;
use crate::subjects::{Subject, TABLE};

pub fn run<S: Shape>(bench: &Bench, stored: &[String]) {
    if !bench.wants("observer") {
        return;
    }
    let replies = [
        ("GetItem", format!(r#"{{"Item":{}}}"#, stored[0])),
        ("Query", page(stored)),
        ("", "{}".to_owned()),
    ];
    let (plain, item) = (Client::new(&config_with(ByOperation::new(replies))), &S::sample(0));
    let watched = plain.with_observer(|event| _ = std::hint::black_box(event));
    let tables = [plain.table(TABLE), watched.table(TABLE)];
    let get = medians(
        &mut tables.each_ref().map(|table| bench.calls(async || Subject::get::<S>(table, 0).await)),
    );
    let put = medians(
        &mut tables.each_ref().map(|table| bench.calls(async || Subject::put(table, item).await)),
    );
    let query = medians(
        &mut tables.each_ref().map(|table| bench.calls(async || Subject::query::<S>(table).await)),
    );
    for (name, times) in [("get", get), ("put", put), ("query of 100", query)] {
        if let Some([Some(plain), Some(watched)]) = times {
            eprintln!("{name}: {plain:.2} µs, and {watched:.2} with an observer");
        }
    }
}
