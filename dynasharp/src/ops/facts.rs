//! What a client has learnt about each table.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::queues::Queues;
use super::writers::Writers;
use crate::entity::EntityMeta;
use crate::transport::Traffic;

#[derive(Default)]
pub(super) struct ByTable(Mutex<HashMap<String, Arc<Facts>>>);

#[derive(Default)]
pub(super) struct Facts {
    pub(super) writers: Writers,
    pub(super) traffic: Traffic,
    pub(super) queues: Queues,
    /// The names of its key, which is text.
    pub(super) keys: OnceCell<&'static EntityMeta>,
    /// Its TTL attribute, and when that was asked.
    pub(super) ttl: tokio::sync::Mutex<Option<(Option<String>, Instant)>>,
}

impl ByTable {
    pub(super) fn of(&self, table: &str) -> Arc<Facts> {
        let mut tables = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tables.entry(table.to_owned()).or_default().clone()
    }
}
