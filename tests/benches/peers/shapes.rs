//! The items. All have the same keys and four common fields, and every contestant stores them alike.

use std::collections::{BTreeMap, BTreeSet};

use dynasharp::ops::{Query, Update};
use dynasharp::prelude::*;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::hand::{ByHand, struct_by_hand};
use crate::subjects::{ModyneTable, index_keys, table_keys};

pub const OWNER: &str = "customer-4f2a91";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, DynamoValue)]
pub enum Status {
    Placed,
    Paid,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        if self == Self::Paid { "Paid" } else { "Placed" }
    }
}

impl ByHand for Status {
    fn store(&self) -> Option<AttributeValue> {
        Some(AttributeValue::S(self.as_str().to_owned()))
    }

    fn load(value: Option<AttributeValue>) -> Option<Self> {
        [Self::Placed, Self::Paid].into_iter().find(|status| {
            value.as_ref().and_then(|v| v.as_s().ok()).is_some_and(|text| text == status.as_str())
        })
    }
}

pub trait Shape:
    DynamoEntity<Version = (), Key: Send, Declared: dynasharp::declared::BatchPut>
    + Serialize
    + DeserializeOwned
    + ByHand
    + modyne::Entity<Table = ModyneTable>
    + Clone
    + PartialEq
    + std::fmt::Debug
    + Sync
{
    const NAME: &'static str;

    fn sample(number: u32) -> Self;
    fn common(&self) -> (&str, u32, Status);
    fn count(&mut self) -> &mut u32;
    fn key_of(number: u32) -> Self::Key;
    fn query(table: &Table) -> Query<Self>;
    /// Marks the item paid, which moves it in the index, and counts that, if it was placed.
    fn pay(table: &Table, number: u32) -> Update<Self>;
}

macro_rules! values {
    ($($name:ident { $($field:ident: $ty:ty),* })*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DynamoValue)]
        pub struct $name { $($field: $ty),* }
        struct_by_hand!($name { $($field),* } 0);
    )*};
}

macro_rules! shapes {
    ($($name:ident $label:literal |$n:ident| { $($(#[$attribute:meta])* $field:ident: $ty:ty = $sample:expr),* })*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DynamoEntity)]
        #[dynamo(partition_key = "OWNER#{owner}", partition_key_attribute = "PK", sort_key = "ITEM#{number}", sort_key_attribute = "SK")]
        #[dynamo(discriminator_attribute = "entity_type", discriminator = $label)]
        #[dynamo(global_index(by_status, name = "GSI1", partition_key = "STATUS#{status}", partition_key_attribute = "GSI1PK", sort_key = "{owner}", sort_key_attribute = "GSI1SK"))]
        pub struct $name {
            owner: String,
            number: u32,
            status: Status,
            count: u32,
            $($(#[$attribute])* $field: $ty),*
        }
        struct_by_hand!($name { owner, number, status, count $(, $field)* } 5);

        impl Shape for $name {
            const NAME: &'static str = $label;

            fn sample($n: u32) -> Self {
                Self { owner: OWNER.into(), number: $n, status: Status::Placed, count: $n % 7, $($field: $sample),* }
            }

            fn common(&self) -> (&str, u32, Status) {
                (&self.owner, self.number, self.status)
            }

            fn count(&mut self) -> &mut u32 {
                &mut self.count
            }

            fn key_of(number: u32) -> Self::Key {
                Self::key(OWNER, number)
            }

            fn query(table: &Table) -> Query<Self> {
                table.query(Self::partition(OWNER))
            }

            fn pay(table: &Table, number: u32) -> Update<Self> {
                table.update(Self::key_of(number)).set(Self::STATUS, Status::Paid).add(Self::COUNT, 1).condition(Self::STATUS.eq(Status::Placed))
            }
        }

        impl modyne::EntityDef for $name {
            const ENTITY_TYPE: &'static modyne::EntityTypeNameRef = modyne::EntityTypeNameRef::from_static($label);
        }

        impl modyne::Entity for $name {
            type KeyInput<'a> = (&'a str, u32);
            type Table = ModyneTable;
            type IndexKeys = modyne::keys::Gsi1;

            fn primary_key((owner, number): (&str, u32)) -> modyne::keys::Primary {
                let [hash, range] = table_keys(owner, number);
                modyne::keys::Primary { hash, range }
            }

            fn full_key(&self) -> modyne::keys::FullKey<modyne::keys::Primary, modyne::keys::Gsi1> {
                let [hash, range] = index_keys(&self.owner, self.status);
                modyne::keys::FullKey { primary: <Self as modyne::Entity>::primary_key((&self.owner, self.number)), indexes: modyne::keys::Gsi1 { hash, range } }
            }
        }
    )*};
}

fn time(n: u32) -> Timestamp {
    Timestamp::new(1_798_761_600 + i64::from(n) * 3607, 123_456_789).unwrap()
}

fn word(n: u32, salt: u32) -> String {
    format!("value-{:x}", (n + 1).wrapping_mul(2_654_435_761).rotate_left(salt))
}

fn lines(n: u32) -> Vec<Line> {
    (0..3)
        .map(|at| Line { sku: word(n, at), quantity: at + 1, cents: i64::from(n * 37 + at * 499) })
        .collect()
}

fn tree(n: u32, depth: u32) -> Node {
    Node {
        name: word(n, depth),
        children: (0..depth.min(1) + u32::from(depth > 7)).map(|_| tree(n, depth - 1)).collect(),
    }
}

values! {
    Line { sku: String, quantity: u32, cents: i64 }
    Node { name: String, children: Vec<Node> }
    Party { name: String, vat_id: Option<String>, address_line_1: String, address_line_2: String, address_city: String }
    Settings { theme: String, ratio: f64, limits: BTreeMap<String, u32>, lines: Vec<Line> }
}

shapes! {
    Tiny "tiny" |n| {}
    Typical "typical" |n| {
        placed_at: Timestamp = time(n),
        total_cents: i64 = 1999 + i64::from(n),
        lines: Vec<Line> = lines(n),
        note: Option<String> = Some("Please leave it with the neighbour".into()),
        gift: bool = n.is_multiple_of(2)
    }
    Wide "60 fields" |n| {
        first_name: String = word(n, 0), last_name: String = word(n, 1), email: String = word(n, 2), phone: String = word(n, 3),
        street: String = word(n, 4), city: String = word(n, 5), region: String = word(n, 6), postal_code: String = word(n, 7),
        country: String = word(n, 8), company: String = word(n, 9), title: String = word(n, 10), department: String = word(n, 11),
        locale: String = word(n, 12), time_zone: String = word(n, 13), currency: String = word(n, 14), plan: String = word(n, 15),
        referrer: String = word(n, 16), campaign: String = word(n, 17), source: String = word(n, 18), avatar: String = word(n, 19),
        manager: String = word(n, 20), team: String = word(n, 21), office: String = word(n, 22), badge: String = word(n, 23),
        age: u32 = 20 + n % 50, logins: u32 = n * 3, orders: u32 = n % 40, returns: u32 = n % 5, reviews: u32 = n % 9, points: u32 = n * 113,
        tier: u32 = n % 4, seats: u32 = n % 25, storage_mb: u32 = n * 512, invites: u32 = n % 11, warnings: u32 = n % 3, devices: u32 = n % 6,
        balance: i64 = -i64::from(n), credit: i64 = i64::from(n) * 7, spent: i64 = i64::from(n) * 9973, refunded: i64 = i64::from(n % 13),
        budget: i64 = 500_000, forecast: i64 = i64::from(n) << 20, latitude: f64 = 57.7 + f64::from(n) / 64.0, longitude: f64 = 11.97,
        active: bool = true, verified: bool = n.is_multiple_of(2), admin: bool = false, newsletter: bool = n.is_multiple_of(3),
        beta: bool = false, locked: bool = false, two_factor: bool = true, trial: bool = n.is_multiple_of(5),
        nickname: Option<String> = Some(word(n, 24)), website: Option<String> = Some(word(n, 25)), score: Option<u32> = Some(n), rank: Option<u32> = Some(n + 1)
    }
    Nested "nested" |n| { root: Node = tree(n, 10) }
    Escapes "escapes" |n| {
        quote: String = format!("\"{n}\" she said,\n\t\"C:\\temp\\file\" is gone\r\n").repeat(6),
        greeting: String = "こんにちは世界 Здравствуй, мир مرحبا 🌍 ".repeat(6)
    }
    Sets "sets" |n| {
        #[serde(with = "serde_dynamo::string_set")] tags: BTreeSet<String> = (0..20).map(|at| word(n, at)).collect(),
        #[serde(with = "serde_dynamo::number_set")] groups: BTreeSet<u32> = (0..20).map(|at| n + at * 17).collect()
    }
    TimesAndIds "times and ids" |n| {
        times: Vec<Timestamp> = (0..6).map(|at| time(n + at)).collect(),
        ids: Vec<Uuid> = (0..6).map(|at| Uuid::from_u128(u128::from(n + at + 1).wrapping_mul(u128::MAX / 1_000_003))).collect()
    }
    SerdeField "serde field" |n| {
        #[dynamo(serde)] settings: Settings = Settings { theme: word(n, 0), ratio: 0.75, limits: (0..4).map(|at| (word(n, at), at)).collect(), lines: lines(n) }
    }
    Reading "sensor" |n| {
        device: String = word(n, 3), taken_at: Timestamp = time(n), battery: Option<u32> = (!n.is_multiple_of(4)).then_some(n % 100),
        samples: Vec<f64> = (0..12).map(|at| f64::from(n * 31 + at * 7) / 16.0 - 40.5).collect(),
        labels: BTreeMap<String, String> = (0..5).map(|at| (word(at, 1), word(n, at))).collect()
    }
    Article "article" |n| {
        title: String = format!("Über die {n} Wege nach Łódź"), slug: String = word(n, 9), draft: bool = n.is_multiple_of(6),
        body: String = format!("Paragraph {n} runs on for a while, as prose does, before it ends.\n").repeat(40),
        authors: Vec<String> = (0..n % 4).map(|at| word(n, at)).collect()
    }
    Invoice "invoice" |n| {
        invoice_id: Uuid = Uuid::from_u128(u128::from(n + 1).wrapping_mul(u128::MAX / 999_983)),
        invoice_issued_at: Timestamp = time(n), invoice_paid_at: Option<Timestamp> = (!n.is_multiple_of(3)).then(|| time(n + 40)),
        amount_net: i64 = i64::from(n) * 1237, amount_tax: i64 = i64::from(n) * 309, amount_due: i64 = -i64::from(n % 9), exchange_rate: f64 = 1.0 + f64::from(n) / 4096.0,
        buyer: Party = Party {
            name: format!("Müller & Söhne {n}"), vat_id: n.is_multiple_of(2).then(|| word(n, 5)),
            address_line_1: word(n, 6), address_line_2: String::new(), address_city: word(n % 20, 7),
        },
        lines: Vec<Line> = (0..n % 5).flat_map(|at| lines(n + at)).step_by(2).collect()
    }
    Survey "survey" |n| {
        question_01: u32 = n % 5, question_02: u32 = n % 11, question_03: bool = n % 3 == 1, question_04: String = word(n, 1), question_05: u32 = n % 7,
        question_06: Option<u32> = (n % 4 < 3).then_some(n % 10), question_07: bool = n % 5 < 2, question_08: String = "Not sure".repeat(n as usize % 4),
        question_09: u32 = n % 101, question_10: Option<String> = n.is_multiple_of(6).then(|| word(n, 2)), question_11: u32 = n % 3, question_12: bool = n % 7 < 4,
        question_13: i64 = i64::from(n % 21) - 10, question_14: u32 = n % 1000, question_15: Vec<u32> = (0..n % 4).collect(), question_16: f64 = f64::from(n % 50) / 10.0
    }
    LargeText "300 KB text" |n| { text: String = "The quick brown fox jumps over the lazy dog. ".repeat(6_667) }
    LargeBytes "300 KB bytes" |n| { data: bytes::Bytes = (0..300_000_u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 13) as u8).collect() }
}

/// For a query of several entities.
#[derive(Clone, Debug, PartialEq, DynamoEntitySet)]
pub enum Mixed {
    Tiny(Tiny),
    Typical(Typical),
}
