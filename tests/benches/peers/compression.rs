//! What `Compressed` saves on a JSON document, and what it costs.

use dynasharp::convert::Compressed;
use dynasharp::prelude::*;
use serde_json::json;

use crate::measure::{Bench, medians};

#[derive(DynamoEntity)]
#[dynamo(partition_key = "DOCUMENT")]
struct Document {
    #[dynamo(with = Compressed)]
    json: String,
}

pub fn run(bench: &Bench) {
    if !bench.wants("compression") {
        return;
    }
    let mut rng = fastrand::Rng::with_seed(7);
    let mut order = |number: u32| {
        let status = rng.choice(["placed", "paid", "shipped"]);
        json!({ "id": format!("{:032x}", rng.u128(..)), "number": number, "status": status, "total_cents": rng.u32(..100_000), "placed_at": 1_798_761_600 + rng.u32(..10_000_000), "gift": rng.bool() })
    };
    let document = Document { json: json!(Vec::from_iter((0..400).map(&mut order))).to_string() };
    let item = document.to_item().unwrap();
    let sizes = [document.json.len(), item["json"].as_b().unwrap().as_ref().len()];
    let units = sizes.map(|size| (size + "jsonpkDOCUMENT".len()).div_ceil(1024));
    let times = medians(&mut [
        bench.calls(async || document.to_item()),
        bench.calls(async || Document::from_item(&item)),
    ]);
    println!(
        "\nPlain and compressed: {sizes:?} bytes and {units:?} write units. µs to write and to read: {:.0?}",
        times.unwrap_or_default()
    );
}
