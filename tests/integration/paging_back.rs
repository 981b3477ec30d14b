//! `page.previous`.

use dynasharp::ops::Query;
use dynasharp::prelude::*;
use dynasharp::{Cursor, CursorKey};

use crate::support::{TestTable, fails};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "ROOM#{room}", sort_key = "POST#{number}")]
#[dynamo(global_index(by_mood, partition_key = "MOOD#{mood}", sort_key = "{number}#{room}"))]
struct Post {
    room: u8,
    number: u8,
    mood: u8,
}

async fn posts() -> TestTable {
    let (table, mut rng) = (TestTable::of::<Post>().await, fastrand::Rng::with_seed(7));
    let posts =
        (0..60).map(|_| Post { room: rng.u8(..3), number: rng.u8(..30), mood: rng.u8(..3) });
    table.batch_write().put_all(Vec::from_iter(posts)).send().await.unwrap();
    table
}

/// Walks to and fro at random, and expects each page to be the right slice of all matches.
async fn wander<A: dynasharp::ops::access::Whole>(query: Query<Post, Post, A>) {
    let (all, key) = (query.clone().all().await.unwrap(), CursorKey::random());
    let (mut rng, mut shown) = (fastrand::Rng::with_seed(all.len() as u64), 0..4);
    let mut page = query.clone().page(4, None).await.unwrap();
    for _ in 0..30 {
        assert_eq!(page.items, all[shown.clone()]);
        assert!(page.next.is_some() || shown.end == all.len());
        assert!(page.previous.is_some() || shown.start == 0);
        let (size, goes_on) =
            (rng.usize(1..8), shown.start == 0 || shown.end < all.len() && rng.u8(..5) < 3);
        let cursor = if goes_on { page.next } else { page.previous };
        let Some(cursor) = cursor else { return assert_eq!(shown, 0..all.len()) };
        shown = match goes_on {
            true => shown.end..all.len().min(shown.end + size),
            false => shown.start.saturating_sub(size)..shown.start,
        };
        page = query
            .clone()
            .page(size, Some(Cursor::open(&cursor.seal(&key), &key).unwrap()))
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn every_query_pages_both_ways() {
    let table = posts().await;
    let rooms = || table.query_many((0..4).map(Post::partition));
    wander(table.query(Post::partition(0))).await;
    wander(table.query(Post::partition(1).number().between(3, 25)).descending()).await;
    wander(table.query(Post::by_mood(1))).await;
    wander(rooms()).await;
    wander(rooms().descending().filter(Post::MOOD.ne(0))).await;
}

#[tokio::test]
async fn the_first_page_and_a_scan_have_none_before() {
    let table = posts().await;
    let query = table.query(Post::partition(0));
    let first = query.clone().page(3, None).await.unwrap();
    let previous = query.clone().page(3, first.next.clone()).await.unwrap().previous;
    assert_eq!(
        (&first.previous, &query.clone().page(3, previous.clone()).await.unwrap().previous),
        (&None, &None)
    );
    fails(query.descending().page(3, previous.clone()).await, ErrorKind::InvalidCursor, &[]);
    fails(table.scan::<Post>().page(3, previous).await, ErrorKind::InvalidCursor, &[]);
    let next = table.scan::<Post>().page(3, None).await.unwrap().next;
    assert_eq!(table.scan::<Post>().page(3, next).await.unwrap().previous, None);
}

#[tokio::test]
async fn a_stored_backward_cursor_still_opens() {
    let table = Client::embedded().await.unwrap().table("Posts");
    table.create_table().including::<Post>().send().await.unwrap();
    table
        .batch_write()
        .put_all((0..9).map(|number| Post { room: 0, number, mood: 0 }))
        .send()
        .await
        .unwrap();
    let query = table.query(Post::partition(0));
    let second =
        query.clone().page(4, query.clone().page(4, None).await.unwrap().next).await.unwrap();
    let golden = include_str!("../golden/cursor-format-3.txt").trim();
    assert_eq!(second.previous.unwrap().to_plain(), golden);
    let before = query.page(2, Some(Cursor::from_plain(golden).unwrap())).await.unwrap();
    assert_eq!(Vec::from_iter(before.items.iter().map(|post| post.number)), [2, 3]);
}
