//! `delete_all` on a query.

use dynasharp::prelude::*;
use dynasharp::testing::Fault;

use crate::support::people::claims;
use crate::support::{TestTable, fails};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "TEAM#{team}", sort_key = "TASK#{id}")]
#[dynamo(global_index(by_state, partition_key = "STATE#{state}", sort_key = "{rank}", projection = keys_only))]
struct Task {
    team: u8,
    id: u8,
    state: String,
    rank: u8,
    done: bool,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(
    partition_key = "TEAM#{team}",
    sort_key = "SEAT#{id}",
    unique(by_badge, key = "BADGE#{badge}")
)]
struct Seat {
    team: u8,
    id: u8,
    badge: String,
}

#[derive(Debug, DynamoEntitySet)]
enum Team {
    Task(Task),
    Seat(Seat),
}

async fn tasks(count: u8) -> TestTable {
    let table = TestTable::of::<Team>().await;
    let task = |id| Task { team: 1, id, state: "old".into(), rank: id, done: id % 2 == 0 };
    table.beside.batch_write().put_all((0..count).map(task)).send().await.unwrap();
    table
}

#[tokio::test]
async fn it_deletes_the_matches_and_their_claims_and_nothing_else() {
    let table = tasks(40).await;
    for (team, id) in [(1, 1), (1, 2), (2, 1)] {
        table.beside.create(&Seat { team, id, badge: format!("{team}{id}") }).send().await.unwrap();
    }
    let done = table.query(Task::partition(1)).filter(Task::DONE.eq(true));
    assert_eq!(
        (done.clone().delete_all().await.unwrap(), done.delete_all().await.unwrap()),
        (20, 0)
    );
    assert_eq!(table.query(Task::by_state("old").rank().lt(10)).delete_all().await.unwrap(), 5);
    table.faults.take_requests();
    assert_eq!(table.query(Task::partition(1)).of::<Team>().delete_all().await.unwrap(), 17);
    assert_eq!(table.faults.take_operations().len(), 18);
    assert_eq!(
        (claims(&table).await, table.stored().await.len()),
        (vec!["BADGE#21".to_owned()], 2)
    );
}

#[tokio::test]
async fn it_spares_an_item_that_no_longer_matches() {
    let table = tasks(1).await;
    let change = || table.beside.update(Task::key(1, 0));
    let (done, early) = (
        table.query(Task::partition(1)).filter(Task::DONE.eq(true)),
        table.query(Task::by_state("old").rank().lt(10)),
    );
    let undo = change().set(Task::DONE, false).send();
    assert_eq!(table.overtaken("DeleteItem", done.delete_all(), undo).await.unwrap(), 0);
    let renew = change().set(Task::STATE, "new").send();
    assert_eq!(table.overtaken("DeleteItem", early.clone().delete_all(), renew).await.unwrap(), 0);

    change().set(Task::STATE, "old").send().await.unwrap();
    let shift = change().set(Task::RANK, 9).send();
    assert_eq!(table.overtaken("DeleteItem", early.delete_all(), shift).await.unwrap(), 1);
}

#[tokio::test]
async fn it_counts_only_what_it_deleted_and_admits_doubt() {
    let table = tasks(1).await;
    let rival = table.beside.delete(Task::key(1, 0)).send();
    let all = table.query(Task::partition(1)).delete_all();
    assert_eq!(table.overtaken("DeleteItem", all, rival).await.unwrap(), 0);

    let table = tasks(40).await;
    table.faults.script_for("DeleteItem", [Fault::DropBefore]);
    fails(table.query(Task::partition(1)).delete_all().await, ErrorKind::OutcomeUnknown, &[]);
    assert_eq!(table.query(Task::partition(1)).delete_all().await.unwrap(), 1);
}
