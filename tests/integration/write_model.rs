//! Random runs of every verb beside plain Rust structs: keys never go stale, there are no half
//! items, and expired is absent.

use std::collections::{BTreeMap, BTreeSet};

use dynasharp::ops::Update;
use dynasharp::ops::returning::Nothing;
use dynasharp::prelude::*;
use fastrand::Rng;
use jiff::Timestamp;

use crate::support::{SENDERS, Sender, TestTable, canonical, embedded_only, number};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "DOC#{id}", discriminator = "doc")]
#[dynamo(global_index(by_state, partition_key = "{state}#{id}", sort_key = "{state}#{rank}"))]
#[dynamo(global_index(by_owner, partition_key = "{owner}", sort_key = "{rank}"))]
#[dynamo(global_index(urgent, partition_key = "URGENT", sort_key = count, when(tags) = is_urgent))]
struct Doc {
    id: u8,
    state: String,
    #[dynamo(default)]
    rank: i8,
    owner: Option<String>,
    count: u8,
    tags: BTreeSet<String>,
    log: Vec<u16>,
    scores: BTreeMap<String, u8>,
    #[dynamo(ttl)]
    until: Option<Timestamp>,
    #[dynamo(version)]
    version: u32,
}

fn is_urgent(tags: &BTreeSet<String>) -> bool {
    tags.contains("#")
}

/// Shares its keys with `Doc`.
#[derive(DynamoEntity)]
#[dynamo(partition_key = "DOC#{id}", discriminator = "stranger")]
struct Stranger {
    id: u8,
}

const STRANGER: u8 = 3;

#[derive(Debug, Clone)]
enum Edit {
    State(String),
    Rank(i8),
    Owner(Option<String>),
    Count(u8, bool),
    Tag(String, bool),
    Log(u16),
    Score(String, u8),
    Until(Option<Timestamp>),
}

impl Edit {
    fn on_command<O>(&self, update: Update<Doc, Nothing, O>) -> Update<Doc, Nothing, O> {
        match self {
            Self::State(state) => update.set(Doc::STATE, state),
            Self::Rank(rank) => update.set(Doc::RANK, rank),
            Self::Owner(owner) => update.set(Doc::OWNER, owner),
            Self::Count(by, true) => update.add(Doc::COUNT, by),
            Self::Count(by, false) => update.subtract(Doc::COUNT, by),
            Self::Tag(tag, true) => update.add(Doc::TAGS, [tag]),
            Self::Tag(tag, false) => update.delete(Doc::TAGS, [tag]),
            Self::Log(entry) => update.append(Doc::LOG, [entry]),
            Self::Score(name, by) => update.add(Doc::SCORES.key(name), by),
            Self::Until(until) => update.set(Doc::UNTIL, until),
        }
    }

    /// `None` where arithmetic leaves its type.
    fn on_struct(&self, mut doc: Doc) -> Option<Doc> {
        match self.clone() {
            Self::State(state) => doc.state = state,
            Self::Rank(rank) => doc.rank = rank,
            Self::Owner(owner) => doc.owner = owner,
            Self::Count(by, adds) => {
                doc.count =
                    if adds { doc.count.checked_add(by) } else { doc.count.checked_sub(by) }?
            }
            Self::Tag(tag, true) => doc.tags.extend([tag]),
            Self::Tag(tag, false) => doc.tags.retain(|held| *held != tag),
            Self::Log(entry) => doc.log.push(entry),
            Self::Score(name, by) => doc
                .scores
                .extend([(name.clone(), doc.scores.get(&name).unwrap_or(&0).checked_add(by)?)]),
            Self::Until(until) => doc.until = until,
        }
        Some(doc)
    }
}

fn edited(doc: &Doc, edits: &[Edit]) -> Result<Doc, ErrorKind> {
    edits.iter().try_fold(doc.clone(), |doc, edit| edit.on_struct(doc)).ok_or(ErrorKind::OutOfRange)
}

/// The first two are the required fields.
fn edits(rng: &mut Rng, table: &TestTable) -> [Edit; 8] {
    let mut word = || rng.choice(["#", "a b", "$1"]).unwrap().to_owned();
    let [state, owner, tag, name] = [word(), word(), word(), word()];
    let until = rng
        .choice([
            None,
            None,
            Some(table.clock.after(-1000)),
            Some(table.clock.after(1000)),
            Some(Timestamp::UNIX_EPOCH),
        ])
        .unwrap();
    [
        Edit::State(state),
        Edit::Count(rng.u8(..90), rng.u8(..4) > 0),
        Edit::Rank(rng.i8(..)),
        Edit::Owner(rng.bool().then_some(owner)),
        Edit::Tag(tag, rng.bool()),
        Edit::Log(rng.u16(..)),
        Edit::Score(name, rng.u8(..150)),
        Edit::Until(until),
    ]
}

async fn run(sender: Sender, seed: u64) {
    let table =
        TestTable::new(sender, &Schema::new().including::<Doc>().including::<Stranger>()).await;
    table.put(&Stranger { id: STRANGER }).send().await.unwrap();
    // Each item, and whether it has an attribute that no entity knows.
    let (mut rng, mut model) = (Rng::with_seed(seed), BTreeMap::<u8, (Doc, bool)>::new());
    for step in 0..400 {
        let (id, verb, in_transaction) = (rng.u8(..=STRANGER), rng.u8(..9), rng.u8(..3) == 0);
        let is_live = |doc: &Doc| {
            doc.until
                .is_none_or(|until| until == Timestamp::UNIX_EPOCH || until > table.clock.after(0))
        };
        let (live, has_unknown) = model.get(&id).filter(|(doc, _)| is_live(doc)).cloned().unzip();
        let blank = Doc {
            id,
            state: "new".into(),
            rank: 0,
            owner: None,
            count: 0,
            tags: [].into(),
            log: vec![],
            scores: [].into(),
            until: None,
            version: 0,
        };
        let all = edits(&mut rng, &table);
        let some: Vec<Edit> = all
            .iter()
            .enumerate()
            .filter(|(at, _)| rng.u8(..3) == 0 || (verb >= 7 && *at < 2))
            .map(|(_, edit)| edit.clone())
            .collect();
        let whole = Doc {
            version: live.as_ref().map_or(0, |doc| doc.version) + u32::from(rng.u8(..5) == 0),
            ..edited(&blank, &all[2..]).unwrap()
        };
        let (condition, holds) = match rng.u8(..4) {
            0 => (Doc::RANK.ge(0), live.as_ref().is_none_or(|doc| doc.rank >= 0)),
            _ => (Condition::all([]), true),
        };
        macro_rules! send {
            ($command:expr) => {{
                let command = $command.condition(condition);
                if in_transaction {
                    table.client().transact_write().step(command).send().await
                } else {
                    command.send().await.map(drop)
                }
            }};
        }
        let require = |holds: bool, kind| if holds { Ok(()) } else { Err(kind) };
        let (ours, passes) = (
            require(id != STRANGER, ErrorKind::WrongEntity),
            require(holds, ErrorKind::ConditionFailed),
        );
        let live_version = live.as_ref().map_or(0, |doc| doc.version);
        let found = live.clone().ok_or(ErrorKind::NotFound);
        let stored = |doc: Doc, has_unknown| {
            let version = if live_version == 0 { 0 } else { doc.version + 1 };
            Some((Doc { version, ..doc }, has_unknown == Some(true)))
        };
        let (result, expected) = match verb {
            0 => (
                send!(table.create(&whole)),
                require(live.is_none() && id != STRANGER, ErrorKind::AlreadyExists)
                    .and(passes)
                    .map(|()| stored(whole, None)),
            ),
            1 => {
                let current = require(
                    whole.version == live.map_or(0, |doc| doc.version),
                    ErrorKind::VersionConflict,
                );
                (
                    send!(table.put(&whole)),
                    ours.and(current).and(passes).map(|()| stored(whole, None)),
                )
            }
            2 => (send!(table.delete(Doc::key(id))), ours.and(passes).map(|()| None)),
            3 => {
                let result = table
                    .modify(Doc::key(id), |doc| *doc = edited(doc, &some).unwrap_or(doc.clone()))
                    .send()
                    .await
                    .map(drop);
                let after = |doc: Doc| {
                    edited(&doc, &some)
                        .ok()
                        .filter(|new| *new != doc)
                        .map_or(model.get(&id).cloned(), |new| stored(new, has_unknown))
                };
                (result, found.map(after))
            }
            4 => {
                let result = table
                    .update(Doc::key(id))
                    .set(dynasharp::expr::Path::untyped("unknown"), number(1))
                    .send()
                    .await;
                (result, found.map(|doc| stored(doc, Some(true))))
            }
            5 | 6 => {
                let result = send!(
                    some.iter()
                        .fold(table.update(Doc::key(id)), |update, edit| edit.on_command(update))
                );
                (
                    result,
                    found
                        .and_then(|doc| passes.and(edited(&doc, &some)))
                        .map(|doc| stored(doc, has_unknown)),
                )
            }
            _ => {
                let result = send!(
                    some.iter()
                        .fold(table.upsert(Doc::key(id)), |update, edit| edit.on_command(update))
                );
                (
                    result,
                    ours.and(passes)
                        .and(edited(&live.unwrap_or(blank), &some))
                        .map(|doc| stored(doc, has_unknown)),
                )
            }
        };
        let context = format!("seed {seed}, step {step}, verb {verb}, {some:?}: {result:?}");
        assert_eq!(
            result.map_err(|error| error.kind()),
            expected.as_ref().map(drop).map_err(|kind| *kind),
            "{context}"
        );
        match expected {
            Ok(Some(mut item)) => {
                if item.0.version == 0 {
                    // A first version is random.
                    let drawn = table.beside.get(Doc::key(id)).include_expired().send().await;
                    item.0.version = drawn.unwrap().unwrap().version;
                    assert!((2..1 << 30).contains(&item.0.version), "{context}");
                }
                model.insert(id, item);
            }
            Ok(None) => drop(model.remove(&id)),
            Err(_) => {}
        }
        let as_put = model.values().map(|(doc, has_unknown)| {
            doc.to_item()
                .unwrap()
                .into_iter()
                .chain(has_unknown.then(|| ("unknown".into(), number(1))))
                .collect()
        });
        let wanted: BTreeSet<String> = as_put
            .chain([Stranger { id: STRANGER }.to_item().unwrap()])
            .map(|item| canonical(&item))
            .collect();
        assert_eq!(
            table.stored().await.iter().map(canonical).collect::<BTreeSet<_>>(),
            wanted,
            "{context}"
        );
        let visible = model.get(&id).map(|(doc, _)| doc).filter(|doc| is_live(doc));
        assert_eq!(
            table.get(Doc::key(id)).consistent().send().await.unwrap().as_ref(),
            visible,
            "{context}"
        );
    }
}

#[tokio::test]
async fn every_verb_leaves_what_a_put_would() {
    embedded_only!("it writes expired items, which a real table may sweep, and is slow on moto");
    for seed in 0..4 {
        run(SENDERS[seed as usize % 2], seed).await;
    }
}
