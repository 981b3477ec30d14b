//! One item with and without a version and a TTL, and each action as a command on it.

use dynasharp::Result;
use dynasharp::ops::returning::{MaybeOld, Nothing};
use dynasharp::ops::{Delete, Transaction, Update};
use dynasharp::prelude::*;
use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};

use super::model::{Action, Cell, scramble};

/// An item as a client saw it, with its version.
pub type Seen = Option<(Cell, u64)>;

#[derive(Clone, Copy)]
pub struct Command {
    pub id: u32,
    pub action: Action,
    pub writer: u32,
    pub version: Option<u64>,
    pub returns: bool,
}

pub struct Kind {
    pub has_version: bool,
    pub has_ttl: bool,
    /// Gives the item afterwards, where the command returns it.
    pub send: fn(Table, Command) -> BoxFuture<'static, Result<Option<Seen>>>,
    pub step: fn(Transaction, &Table, Command) -> Transaction,
}

macro_rules! entity {
    ($kind:ident: $name:ident = $key:literal, $has_ttl:literal [$($ttl:meta)?], $has_version:tt [$($version:meta)?]) => {
        #[derive(Debug, DynamoEntity)]
        #[dynamo(partition_key = $key)]
        #[dynamo(global_index(by_label, partition_key = "{label}#{shade}"))]
        pub struct $name {
            id: u32,
            value: u8,
            writer: u32,
            #[dynamo(default)]
            label: u8,
            #[dynamo(default)]
            shade: u8,
            $(#[$ttl])?
            until: Option<Timestamp>,
            #[cfg_attr(not($has_version), dynamo(default))]
            $(#[$version])?
            version: u64,
        }

        impl $name {
            fn new(Command { id, writer, version, .. }: Command, value: u8) -> Self {
                Self { id, value, writer, label: 0, shade: value, until: None, version: version.unwrap_or(0) }
            }

            pub fn copy(self) -> (Cell, u64) {
                (Cell { value: self.value, writer: self.writer }, self.version)
            }

            fn delete(table: &Table, command: Command) -> Delete<Self> {
                entity!(@expecting $has_version, table.delete(Self::key(command.id)), command)
            }

            fn upsert(table: &Table, command: Command, amount: u8) -> Update<Self, Nothing, MaybeOld> {
                table.upsert(Self::key(command.id)).set(Self::WRITER, command.writer).add(Self::VALUE, amount)
            }

            fn update(table: &Table, command: Command) -> Update<Self> {
                let update = table.update(Self::key(command.id)).set(Self::WRITER, command.writer);
                let update = entity!(@expecting $has_version, update, command);
                match command.action {
                    Action::Set(value) => update.set(Self::VALUE, value),
                    Action::SetIfBelow(limit) => update.set(Self::VALUE, limit).condition(Self::VALUE.lt(limit)),
                    Action::Add(amount) => update.add(Self::VALUE, amount),
                    Action::Subtract(amount) => update.subtract(Self::VALUE, amount),
                    Action::Relabel(label) => update.set(Self::LABEL, label),
                    _ => update.set(Self::UNTIL, Timestamp::now() - SignedDuration::from_hours(1)),
                }
            }

            async fn send(table: Table, command: Command) -> Result<Option<Seen>> {
                let (key, seen) = (Self::key(command.id), |item: Self| Some(Some(item.copy())));
                match command.action {
                    Action::Get => table.get(key).consistent().send().await.map(|item| Some(item.map(Self::copy))),
                    Action::Create(value) => table.create(&Self::new(command, value)).send().await.map(|_| None),
                    Action::Put(value) => table.put(&Self::new(command, value)).send().await.map(|_| None),
                    Action::Delete => Self::delete(&table, command).send().await.map(|()| None),
                    Action::Upsert(amount) => Self::upsert(&table, command, amount).send().await.map(|()| None),
                    Action::Modify => {
                        let change = |item: &mut Self| (item.value, item.writer) = (scramble(item.value), command.writer);
                        table.modify(key, change).send().await.map(seen)
                    }
                    _ if command.returns => Self::update(&table, command).return_new().send().await.map(seen),
                    _ => Self::update(&table, command).send().await.map(|()| None),
                }
            }

            fn step(transaction: Transaction, table: &Table, command: Command) -> Transaction {
                match command.action {
                    Action::Create(value) => transaction.step(table.create(&Self::new(command, value))),
                    Action::Put(value) => transaction.step(table.put(&Self::new(command, value))),
                    Action::Delete => transaction.step(Self::delete(table, command)),
                    Action::Upsert(amount) => transaction.step(Self::upsert(table, command, amount)),
                    Action::Check => transaction.step(entity!(@expecting $has_version, table.check(Self::key(command.id)), command)),
                    _ => transaction.step(Self::update(table, command)),
                }
            }
        }

        pub const $kind: Kind = Kind {
            has_version: $has_version,
            has_ttl: $has_ttl,
            send: |table, command| Box::pin($name::send(table, command)),
            step: $name::step,
        };
    };
    (@expecting true, $write:expr, $command:ident) => {
        $command.version.into_iter().fold($write, |write, version| write.if_version(version))
    };
    (@expecting false, $write:expr, $command:ident) => {
        $write
    };
}

entity!(PLAIN: Plain = "PLAIN#{id}", false [], false []);
entity!(EXPIRING: Expiring = "EXPIRING#{id}", true [dynamo(ttl)], false []);
entity!(VERSIONED: Versioned = "VERSIONED#{id}", false [], true [dynamo(version)]);
entity!(LOCK: Lock = "LOCK#{id}", true [dynamo(ttl)], true [dynamo(version)]);
entity!(COUNTED: Counted = "COUNTED#{id}", true [dynamo(ttl)], true [dynamo(version(start = 1))]);

pub fn schema() -> Schema {
    let unversioned = Schema::new().including::<Plain>().including::<Expiring>();
    unversioned.including::<Versioned>().including::<Lock>().including::<Counted>()
}
