//! `get`, `query` and `scan`.

use std::io::{IsTerminal, Write};

use futures_util::future::ready;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::arguments::Query;
use super::design::Design;
use super::{keys, print};
use crate::entity::{EntityMeta, Item};
use crate::error::{BoxError, Result};
use crate::ops::Table;
use crate::schema::Schema;
use crate::value::Value;

/// A table on a terminal is laid out for so many items at a time.
const ROWS: usize = 100;

pub(super) struct Look<'a> {
    pub(super) table: Table,
    pub(super) design: Design,
    pub(super) schema: Option<&'a Schema>,
    pub(super) as_json: bool,
}

type Entity = Option<&'static EntityMeta>;

impl Look<'_> {
    /// The entity that the first word names, if the program has entities, and the other words.
    fn split<'w>(&self, words: &'w [String]) -> Result<(Entity, &'w [String]), BoxError> {
        let (Some(schema), [name, rest @ ..]) = (self.schema, words) else {
            return Ok((None, words));
        };
        let mut entities = schema.members.iter().map(|member| member.entity);
        let names = Vec::from_iter(entities.clone().map(|entity| entity.name)).join("`, `");
        match entities.find(|entity| entity.name == name) {
            None if name != "Item" => Err(format!(
                "there is no entity `{name}`; name one of `{names}`, or `Item` for stored keys"
            )
            .into()),
            entity => Ok((entity, rest)),
        }
    }

    /// Tells whether there is such an item.
    pub(super) async fn get(&self, words: &[String]) -> Result<bool, BoxError> {
        let (entity, words) = self.split(words)?;
        let values = match entity {
            Some(entity) => {
                keys::rendered(entity, &Vec::from_iter(entity.table_keys()), true, words)?
            }
            None => keys::stored(&Vec::from_iter(self.design.key.attributes()), words)?,
        };
        let key: Item = self.design.key.names().zip(values).collect();
        let found = self.table.get(key).consistent().send().await.transpose();
        Ok(self.show(stream::iter(found), entity, None).await? > 0)
    }

    pub(super) async fn query(&self, query: Query) -> Result<(), BoxError> {
        let (entity, words) = self.split(&query.partition)?;
        let wanted = query.index.as_deref();
        let pattern = entity.zip(wanted).map(|(entity, name)| {
            let pattern =
                entity.indexes.iter().find(|index| index.method == name || index.name == name);
            pattern.ok_or_else(|| format!("`{}` has no index `{name}`", entity.name))
        });
        let pattern = pattern.transpose()?;
        let index = pattern.map(|pattern| pattern.name).or(wanted).map(|name| {
            let index = self.design.indexes.iter().find(|index| index.name == name);
            index.ok_or_else(|| format!("the table has no index `{name}` that can be queried"))
        });
        let index = index.transpose()?;
        let key = index.map_or(&self.design.key, |index| &index.key);
        let ([partition], sort @ ([] | [_])) = (&key.partition[..], &key.sort[..]) else {
            return Err(
                "an index with keys of several attributes can be queried only from Rust".into()
            );
        };

        let (value, start) = match entity {
            None => (keys::stored(&[partition], words)?, None),
            Some(entity) => {
                let own = pattern.map_or((entity.partition, entity.sort), |index| {
                    (index.partition[0], index.sort.first().copied())
                });
                let start = own
                    .1
                    .and_then(|sort| Some(Value::S(sort.template()?.leading_literal().0.into())));
                (keys::rendered(entity, &[own.0], false, words)?, start)
            }
        };
        let given = query.begins_with.map(|text| keys::stored(&Vec::from_iter(sort), &[text]));
        let start = given.transpose()?.map(|mut values| values.remove(0)).or(start);
        macro_rules! items {
            ($partition:expr) => {{
                let selected = match start {
                    Some(start) => $partition.sort_key().begins_with(start),
                    None => $partition,
                };
                let read = self.table.query(selected);
                if query.descending { read.descending() } else { read }.stream()
            }};
        }
        let items = match index {
            Some(index) => items!(
                Item::index(&index.name, &partition.0, sort.first().map(|(name, _)| &**name))
                    .partition(&value[0])
            ),
            None => items!(Item::partition(&value[0])),
        };
        self.show(items, entity, query.limit).await.map(drop)
    }

    pub(super) async fn scan(
        &self,
        entity: Option<String>,
        limit: Option<usize>,
    ) -> Result<(), BoxError> {
        let (entity, []) = self.split(entity.as_slice())? else {
            return Err(
                "this program has no entities to choose from; name the table with --table".into()
            );
        };
        self.show(self.table.scan::<Item>().paced().stream(), entity, limit).await.map(drop)
    }

    /// Whether a typed read of the entity would give the item. An index may lack the discriminator.
    fn is_of(&self, entity: &'static EntityMeta, item: &Item) -> bool {
        let has_expired =
            entity.ttl.is_some_and(|ttl| self.table.expiry().covers(item.get(ttl.name)));
        let member = self
            .schema
            .and_then(|schema| Some(schema.members[schema.member_of(item).ok()??].entity));
        !has_expired && member.is_some_and(|member| member.is(entity))
    }

    /// Gives how many it printed.
    async fn show(
        &self,
        items: impl Stream<Item = Result<Item>>,
        entity: Entity,
        limit: Option<usize>,
    ) -> Result<usize, BoxError> {
        let items =
            items.try_filter(|item| ready(entity.is_none_or(|entity| self.is_of(entity, item))));
        let mut batches =
            std::pin::pin!(items.take(limit.unwrap_or(usize::MAX)).ready_chunks(ROWS));
        let (is_for_people, mut count) = (!self.as_json && std::io::stdout().is_terminal(), 0);
        while let Some(batch) = batches.next().await {
            let batch: Vec<Item> = batch.into_iter().collect::<Result<_>>()?;
            let text = if is_for_people {
                let width = console::Term::stdout().size().1.into();
                let gap = if count > 0 { "\n" } else { "" };
                gap.to_owned()
                    + &print::table(&batch, &Vec::from_iter(self.design.key.names()), width)
            } else {
                batch.iter().map(|item| Ok(item.to_json()? + "\n")).collect::<Result<_>>()?
            };
            std::io::stdout().write_all(print::harmless(&text).as_bytes())?;
            count += batch.len();
        }
        if count == 0 && is_for_people {
            print::line("no items")?;
        }
        Ok(count)
    }
}
