//! No cursor moves a query outside its key range.

#![no_main]

mod offline;

use std::sync::LazyLock;

use base64_simd::URL_SAFE_NO_PAD;
use dynasharp::prelude::*;
use dynasharp::{Cursor, CursorKey, Page, Result};

#[derive(DynamoEntity)]
#[dynamo(partition_key = "P", sort_key = "S#{id}")]
struct Row {
    id: String,
}

async fn page(table: &Table, cursor: Option<Cursor>) -> Result<Page<Row>> {
    table.query(Row::partition()).max_requests(1).page(1, cursor).await
}

/// The bytes of a real cursor, so that inputs get past its fingerprint.
static REAL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let reply = r#"{"Items":[],"LastEvaluatedKey":{"pk":{"S":"P"},"sk":{"S":"S#a"}}}"#;
    let (first, _) = offline::answered(reply, async |table| page(table, None).await);
    URL_SAFE_NO_PAD.decode_to_vec(first.unwrap().next.unwrap().to_plain()).unwrap()
});

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &str)| {
    let (start, len, text) = input;
    assert!(Cursor::open(text, &CursorKey::new([7; 32])).is_err());
    let mut bytes = REAL.clone();
    let start = usize::from(start) % bytes.len();
    bytes.splice(start..(start + usize::from(len)).min(bytes.len()), text.bytes());
    for text in [text, &URL_SAFE_NO_PAD.encode_to_string(bytes)] {
        let Ok(cursor) = Cursor::from_plain(text) else { continue };
        let (_, requests) =
            offline::answered(r#"{"Items":[]}"#, async |table| page(table, Some(cursor)).await);
        for start in
            requests.iter().filter_map(|sent| sent.json().get("ExclusiveStartKey").cloned())
        {
            assert_eq!(start["pk"]["S"], "P");
            assert!(("S#"..="S$").contains(&start["sk"]["S"].as_str().unwrap()));
        }
    }
});
