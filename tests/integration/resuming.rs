//! Cursors and checkpoints that users hold. Those in `tests/golden` must resume in every release.

use std::collections::BTreeMap;

use dynasharp::admin::BackfillCheckpoint;
use dynasharp::prelude::*;
use dynasharp::{Cursor, CursorKey, Page};
use jiff::Timestamp;

use crate::support::fails;

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "FEED#{feed}", sort_key = "POST#{number}")]
#[dynamo(global_index(by_day, partition_key = "POSTS", sort_key = "{at:day}#{number}"))]
#[dynamo(global_index(by_score, partition_key = feed, sort_key = score))]
struct Post {
    feed: String,
    number: u32,
    at: Timestamp,
    score: i32,
    #[dynamo(default, alias = "hearts")]
    likes: u32,
    tags: Vec<String>,
    note: Option<String>,
}

fn day(number: u32) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + 86_400 * i64::from(number)).unwrap()
}

/// A cursor is tied to its table's name, so this one is fixed.
async fn posts() -> Table {
    let table = Client::embedded().await.unwrap().table("Posts");
    table.create_table().including::<Post>().send().await.unwrap();
    let post = |number: u32| Post {
        feed: ["a", "b#é"][number as usize % 2].into(),
        number,
        at: day(number),
        score: 5 - number as i32,
        likes: number % 3,
        tags: vec!["x".into()],
        note: (number == 4).then(|| "hidden".into()),
    };
    table.batch_write().put_all((0..12).map(post)).send().await.unwrap();
    table
}

const READS: [&str; 8] =
    ["partition", "descending", "range", "coarse", "plain", "filter", "merge", "segments"];

async fn page(
    table: &Table,
    read: &str,
    size: usize,
    cursor: Option<Cursor>,
) -> dynasharp::Result<Page<Post>> {
    let feed = || Post::partition("a");
    let filter = (Post::LIKES.lt(2).or(Post::SCORE.is_in([3, -3])))
        .and(Post::NOTE.is_none())
        .and(Post::TAGS.contains("x").and(Post::TAGS.size().between(1, 2)))
        .and(Post::AT.ge(day(0)).and(!Post::FEED.begins_with("z")));
    match read {
        "partition" => table.query(feed()).page(size, cursor).await,
        "descending" => table.query(Post::partition("b#é")).descending().page(size, cursor).await,
        "range" => table.query(feed().number().between(2, 8)).page(size, cursor).await,
        "coarse" => table.query(Post::by_day().at().gt(day(3))).page(size, cursor).await,
        "plain" => table.query(Post::by_score("a").score().lt(4)).page(size, cursor).await,
        "filter" => table.query(feed()).filter(filter).page(size, cursor).await,
        "merge" => table.query_many([feed(), Post::partition("b#é")]).page(size, cursor).await,
        _ => table.scan::<Post>().parallel(3).page(size, cursor).await,
    }
}

fn key() -> CursorKey {
    CursorKey::new([7; 32])
}

fn golden(text: &str) -> BTreeMap<String, String> {
    serde_json::from_str(text).unwrap()
}

fn format_1() -> BTreeMap<String, String> {
    golden(include_str!("../golden/cursors-format-1.json"))
}

fn format_2() -> BTreeMap<String, String> {
    golden(include_str!("../golden/cursors-format-2.json"))
}

#[tokio::test]
async fn cursors_of_every_format_resume() {
    let table = posts().await;
    for texts in [format_1(), format_2()] {
        let plain = READS.map(|read| (read, Cursor::from_plain(&texts[read])));
        for (read, cursor) in
            plain.into_iter().chain([("partition", Cursor::open(&texts["sealed"], &key()))])
        {
            let first = page(&table, read, 2, None).await.unwrap();
            let rest = page(&table, read, 100, first.next).await.unwrap().items;
            assert!(!rest.is_empty(), "{read}");
            assert_eq!(page(&table, read, 100, cursor.ok()).await.unwrap().items, rest, "{read}");
        }
    }
}

#[tokio::test]
async fn the_fingerprint_is_frozen() {
    let (table, texts) = (posts().await, format_2());
    for read in READS {
        let cursor = page(&table, read, 2, None).await.unwrap().next.unwrap();
        assert_eq!(cursor.to_plain(), texts[read], "{read}");
        for other in READS.into_iter().filter(|other| *other != read) {
            let resumed = page(&table, other, 2, Some(cursor.clone())).await;
            fails(resumed, ErrorKind::InvalidCursor, &["another read"]);
        }
    }
}

#[tokio::test]
async fn a_first_format_cursor_must_still_fit_the_lanes_and_the_key_range() {
    let (table, texts) = (posts().await, format_1());
    for (made_by, used_by) in
        [("merge", "partition"), ("descending", "partition"), ("plain", "range")]
    {
        let resumed = page(&table, used_by, 2, Cursor::from_plain(&texts[made_by]).ok()).await;
        fails(resumed, ErrorKind::InvalidCursor, &["another read"]);
    }
    let beyond = table.query(Post::partition("a").number().gt(6));
    let resumed = beyond.page(2, Cursor::from_plain(&texts["range"]).ok()).await;
    fails(resumed, ErrorKind::InvalidCursor, &["another read"]);
}

#[tokio::test]
async fn backfill_checkpoints_of_every_format_resume() {
    let (table, schema) = (posts().await, Schema::new().including::<Post>());
    for texts in [format_1(), format_2()] {
        let checkpoint = BackfillCheckpoint::from_plain(&texts["backfill"]).unwrap();
        let report = table.backfill(&schema).parallel(2).resume(checkpoint).send().await.unwrap();
        // The first run had read 5 of the 12.
        assert_eq!(report.scanned, 7);
    }
}
