//! Reads of whole, untyped items, for commands that decide on them.

use super::Table;
use super::request::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::key::PrimaryKey;
use crate::transport::Effect;
use crate::value::{Attributes, dynamic};
use crate::wire::{self, Body, Operation};

/// One item's place.
#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) table: Table,
    pub(crate) key: PrimaryKey,
}

impl Address {
    pub(crate) fn new(table: &Table, key: PrimaryKey) -> Self {
        Self { table: table.clone(), key }
    }

    pub(crate) fn is(&self, table: &Table, key: &PrimaryKey) -> bool {
        self.key == *key && self.table.name() == table.name()
    }

    pub(super) fn request(&self, consistent: bool) -> Result<Body> {
        let options = wire::get::Options { consistent, attributes: None };
        wire::get::request(self.table.wire_name(), &self.key, &options)
    }

    pub(crate) async fn read(
        &self,
        session: &Session,
        consistent: bool,
    ) -> Result<Option<Attributes>> {
        let body = self.request(consistent)?;
        let answer = session.call(&self.table, Operation::GetItem, body, Effect::Read).await?;
        wire::get::reply(&answer.body, dynamic::decode_entries)
    }
}

/// Reads distinct items as of one moment.
pub(crate) async fn read_together(
    session: &Session,
    items: &[&Address],
) -> Result<Vec<Option<Attributes>>> {
    let Some(first) = items.first() else { return Ok(Vec::new()) };
    let gets: Vec<_> = items.iter().map(|item| item.request(false)).collect::<Result<_>>()?;
    let body = wire::get::transaction(gets.iter());
    let answer = session.call(&first.table, Operation::TransactGetItems, body, Effect::Read).await;
    let answer = answer.map_err(|error| {
        error.among_tables(items.iter().map(|item| item.table.name())).in_step(None)
    })?;
    let found = wire::get::transaction_reply(&answer.body)?;
    if found.len() != items.len() {
        return Err(Error::new(ErrorKind::Unavailable, "the reply lacks an answer"));
    }
    found
        .into_iter()
        .map(|item| item.map(|mut item| dynamic::decode_entries(&mut item)).transpose())
        .collect()
}
