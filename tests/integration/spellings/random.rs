//! Items in random accepted spellings, written by the plain SDK. Every predicate and update must agree
//! with the same one in Rust, on the entity that a read gives.

use std::collections::{BTreeMap, BTreeSet};

use dynasharp::convert::NumberAsString;
use dynasharp::prelude::*;
use fastrand::Rng;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

use super::values::{Address, State};
use crate::modify::Salted;
use crate::support::{TestTable, fails, number, text};

/// A type with a few values, each of which has some spellings.
trait Spelled: Sized {
    fn draw(rng: &mut Rng) -> Self;
    fn spell(&self, rng: &mut Rng) -> AttributeValue;
}

fn one_of<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}

impl Spelled for State {
    fn draw(rng: &mut Rng) -> Self {
        one_of(rng, [Self::Open, Self::Blocked])
    }

    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        text(if *self == Self::Open {
            "Open"
        } else {
            one_of(rng, ["Blocked", "Banned", "BLOCKED"])
        })
    }
}

impl Spelled for Uuid {
    fn draw(rng: &mut Rng) -> Self {
        Self::from_u128(one_of(rng, [0xa, 0xb, 0xab << 120]))
    }

    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        text(&one_of(rng, [format!("{self}"), format!("{self:X}"), format!("{}", self.simple())]))
    }
}

impl Spelled for Timestamp {
    fn draw(rng: &mut Rng) -> Self {
        Self::from_second(1_700_000_040).unwrap()
            + SignedDuration::from_millis(one_of(rng, [0, 120, 500, 3_600_000]))
    }

    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        let zoned = self.display_with_offset(Offset::constant(one_of(rng, [-2, 0, 2])));
        let spaced = format!("{self:.9}").replace('T', " ");
        text(&one_of(
            rng,
            [
                format!("{self:.9}"),
                format!("{self:.3}"),
                format!("{self}"),
                format!("{zoned}"),
                format!("{zoned:.4}"),
                spaced,
            ],
        ))
    }
}

impl Spelled for f64 {
    fn draw(rng: &mut Rng) -> Self {
        one_of(rng, [0.0, 0.1, 1.0 / 3.0, -2.5])
    }

    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        number(one_of(rng, [format!("{self}"), format!("{self:.25}")]))
    }
}

impl Spelled for u8 {
    fn draw(rng: &mut Rng) -> Self {
        rng.u8(..3)
    }

    fn spell(&self, _: &mut Rng) -> AttributeValue {
        number(self)
    }
}

impl Spelled for Address {
    fn draw(rng: &mut Rng) -> Self {
        Self { city: one_of(rng, ["Oslo", "Bern"]).into(), floor: rng.u8(..2) }
    }

    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        let mut fields = vec![(one_of(rng, ["city", "town"]), text(&self.city))];
        fields.extend((self.floor > 0 || rng.bool()).then(|| ("floor", number(self.floor))));
        fields.extend(rng.bool().then(|| ("unknown", text("?"))));
        AttributeValue::M(Item::from_iter(fields).into())
    }
}

impl<T: Spelled> Spelled for Vec<T> {
    fn draw(rng: &mut Rng) -> Self {
        (0..rng.u8(..3)).map(|_| T::draw(rng)).collect()
    }

    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        AttributeValue::L(self.iter().map(|element| element.spell(rng)).collect())
    }
}

fn spelled_text(value: &impl Spelled, rng: &mut Rng) -> String {
    value.spell(rng).as_s().unwrap().clone()
}

impl<T: Spelled + Ord> Spelled for BTreeSet<T> {
    fn draw(rng: &mut Rng) -> Self {
        Vec::draw(rng).into_iter().collect()
    }

    /// A member may be there twice, and the set may be a list.
    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        let texts: BTreeSet<_> =
            self.iter().chain(self.first()).map(|member| spelled_text(member, rng)).collect();
        match texts.is_empty() || rng.u8(..4) == 0 {
            true => AttributeValue::L(texts.into_iter().map(AttributeValue::S).collect()),
            false => AttributeValue::Ss(texts.into_iter().collect()),
        }
    }
}

impl<K: Spelled + Ord> Spelled for BTreeMap<K, u8> {
    fn draw(rng: &mut Rng) -> Self {
        Vec::draw(rng).into_iter().map(|key| (key, u8::draw(rng))).collect()
    }

    fn spell(&self, rng: &mut Rng) -> AttributeValue {
        AttributeValue::M(
            self.iter().map(|(key, count)| (spelled_text(key, rng), number(count))).collect(),
        )
    }
}

macro_rules! row {
    ($($field:ident: $ty:ty),*) => {
        #[derive(Debug, Clone, PartialEq, DynamoEntity)]
        struct Row {
            #[dynamo(partition_key)]
            id: u8,
            #[dynamo(with = NumberAsString)]
            quantity: u8,
            #[dynamo(with = Salted)]
            pin: String,
            #[dynamo(time_format = "%FT%T%.3fZ")]
            formatted: Timestamp,
            note: Option<String>,
            $($field: $ty),*
        }

        fn stored_row(id: u8, rng: &mut Rng) -> Item {
            let (quantity, pin) = (format!("{}{}", one_of(rng, ["", "0"]), u8::draw(rng)), format!("{}:{}", rng.u8(..), u8::draw(rng)));
            Item::from_iter([
                ("id", number(id)),
                ("quantity", text(&quantity)),
                ("pin", text(&pin)),
                ("formatted", Timestamp::draw(rng).spell(rng)),
                $((stringify!($field), <$ty>::draw(rng).spell(rng))),*
            ])
        }
    };
}

row! {
    state: State, device: Uuid, at: Timestamp, until: Timestamp, share: f64, home: Address,
    homes: Vec<Address>, visits: Vec<Timestamp>, trail: Vec<State>,
    states: BTreeSet<State>, devices: BTreeSet<Uuid>, times: BTreeSet<Timestamp>,
    by_state: BTreeMap<State, u8>, by_device: BTreeMap<Uuid, u8>, by_time: BTreeMap<Timestamp, u8>
}

type Predicate = (&'static str, Condition<Row>, Box<dyn Fn(&Row) -> bool>);

fn predicates(rng: &mut Rng) -> Vec<Predicate> {
    let mut all: Vec<Predicate> = Vec::new();
    macro_rules! add {
        ($($x:ident = $draw:expr),* => $condition:expr, |$row:ident| $rust:expr) => {{
            $(let $x = $draw;)*
            let condition = { $(let $x = Clone::clone(&$x);)* $condition };
            all.push((stringify!($condition), condition, Box::new(move |$row| $rust)));
        }};
    }
    macro_rules! equal {
        ($($handle:ident $field:ident $ty:ty),*) => {$(
            add!(x = <$ty>::draw(rng) => Row::$handle.eq(x), |row| row.$field == x);
            add!(x = <$ty>::draw(rng) => Row::$handle.ne(x), |row| row.$field != x);
            add!(x = [<$ty>::draw(rng), <$ty>::draw(rng)] => Row::$handle.is_in(x), |row| x.contains(&row.$field));
        )*};
    }
    macro_rules! ordered {
        ($($handle:ident $field:ident $draw:expr),*) => {$(
            add!(x = $draw => Row::$handle.lt(x), |row| row.$field < x);
            add!(x = $draw => Row::$handle.le(x), |row| row.$field <= x);
            add!(x = $draw => Row::$handle.gt(x), |row| row.$field > x);
            add!(x = $draw => Row::$handle.ge(x), |row| row.$field >= x);
            add!(x = $draw, y = $draw => Row::$handle.between(x, y), |row| (x..=y).contains(&row.$field));
        )*};
    }
    macro_rules! containers {
        ($($handle:ident $field:ident $ty:ty),*) => {$(
            add!(x = <$ty>::draw(rng) => Row::$handle.contains(x), |row| row.$field.contains(&x));
            add!(x = rng.usize(..3) => Row::$handle.size().eq(x), |row| row.$field.len() == x);
        )*};
    }
    macro_rules! maps {
        ($($handle:ident $field:ident $ty:ty),*) => {$(
            add!(x = <$ty>::draw(rng) => Row::$handle.key(x).exists(), |row| row.$field.contains_key(&x));
            add!(x = <$ty>::draw(rng) => Row::$handle.key(x).ge(1), |row| row.$field.get(&x) >= Some(&1));
        )*};
    }
    equal!(
        STATE state State, DEVICE device Uuid, AT at Timestamp, FORMATTED formatted Timestamp, SHARE share f64,
        QUANTITY quantity u8, HOME home Address, HOMES homes Vec<Address>, VISITS visits Vec<Timestamp>,
        STATES states BTreeSet<State>, DEVICES devices BTreeSet<Uuid>, TIMES times BTreeSet<Timestamp>,
        BY_STATE by_state BTreeMap<State, u8>, BY_TIME by_time BTreeMap<Timestamp, u8>
    );
    ordered!(
        AT at Timestamp::draw(rng), DEVICE device Uuid::draw(rng), SHARE share f64::draw(rng),
        FORMATTED formatted Timestamp::draw(rng) + SignedDuration::from_micros(rng.i64(-1..2))
    );
    containers!(
        HOMES homes Address, VISITS visits Timestamp, TRAIL trail State,
        STATES states State, DEVICES devices Uuid, TIMES times Timestamp
    );
    maps!(BY_STATE by_state State, BY_DEVICE by_device Uuid, BY_TIME by_time Timestamp);
    add!(x = u8::draw(rng).to_string() => Row::PIN.eq(x), |row| row.pin == x);
    add!(=> Row::AT.lt(Row::UNTIL), |row| row.at < row.until);
    add!(=> Row::AT.eq(Row::UNTIL), |row| row.at == row.until);
    add!(=> Row::HOME.at(Address::CITY).eq("Oslo"), |row| row.home.city == "Oslo");
    add!(=> Row::HOME.at(Address::FLOOR).eq(0), |row| row.home.floor == 0);
    add!(x = Timestamp::draw(rng) => Row::VISITS.index(0).eq(x), |row| row.visits.first() == Some(&x));
    all
}

async fn fill(table: &TestTable, rng: &mut Rng, count: u8) -> Vec<Row> {
    let mut rows = Vec::new();
    for id in 0..count {
        let stored = stored_row(id, rng);
        table.seed(&stored.to_json().unwrap()).await;
        rows.push(Row::from_item(&stored).unwrap());
    }
    rows
}

#[tokio::test]
async fn every_predicate_agrees_with_rust() {
    let (table, rng) = (TestTable::of::<Row>().await, &mut Rng::with_seed(15));
    for round in 0..2 {
        let mut rows = fill(&table, rng, 16).await;
        // Some are in our own spelling, for which DynamoDB's answer is final.
        table.batch_write().put_all(&rows[..4]).send().await.unwrap();
        for (name, condition, holds) in predicates(rng) {
            let (condition, expected) =
                if round == 0 { (condition, true) } else { (!condition, false) };
            let mut found = table.scan::<Row>().filter(condition.clone()).all().await.unwrap();
            found.sort_by_key(|row| row.id);
            rows.sort_by_key(|row| row.id);
            assert_eq!(
                found,
                rows.iter().filter(|row| holds(row) == expected).cloned().collect::<Vec<_>>(),
                "{name}, {expected}"
            );
            rng.shuffle(&mut rows);
            for row in &rows[..3] {
                let result = table
                    .update(row.primary_key())
                    .remove(Row::NOTE)
                    .condition(condition.clone())
                    .send()
                    .await;
                assert_eq!(
                    result.is_ok(),
                    holds(row) == expected,
                    "{name}, {expected}, {result:?}, {row:?}"
                );
                result.err().map(|error| fails::<()>(Err(error), ErrorKind::ConditionFailed, &[]));
            }
        }
    }
}

#[tokio::test]
async fn every_update_agrees_with_rust() {
    let (table, rng) = (TestTable::of::<Row>().await, &mut Rng::with_seed(15));
    for mut row in fill(&table, rng, 120).await {
        let mut update = table.update(row.primary_key());
        macro_rules! change {
            ($(set $set:ident $members:ident $member:ty, map $map:ident $entries:ident;)*) => {$(
                let (member, key) = (<$member>::draw(rng), <$member>::draw(rng));
                update = match rng.u8(..4) {
                    0 => { row.$members.insert(member); update.add(Row::$set, [member]) }
                    1 => { row.$members.remove(&member); update.delete(Row::$set, [member]) }
                    _ => update,
                };
                update = match rng.u8(..6) {
                    0 => { row.$entries.insert(key, 7); update.set(Row::$map.key(key), 7) }
                    1 => { row.$entries.remove(&key); update.remove(Row::$map.key(key)) }
                    2 => { *row.$entries.entry(key).or_default() += 1; update.add(Row::$map.key(key), 1) }
                    3 => { row.$entries.entry(key).or_insert(7); update.set_if_absent(Row::$map.key(key), 7) }
                    _ => update,
                };
            )*};
        }
        change! {
            set STATES states State, map BY_STATE by_state;
            set DEVICES devices Uuid, map BY_DEVICE by_device;
            set TIMES times Timestamp, map BY_TIME by_time;
        }
        (row.home.floor, row.until) = (row.home.floor + 1, row.at);
        let update = update.add(Row::HOME.at(Address::FLOOR), 1).set(Row::UNTIL, Row::AT);
        assert_eq!(update.return_new().send().await.unwrap(), row);
    }
}
