//! The entities that a client has written to each table, so that none overwrites another by mistake.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::entity::EntityMeta;
use crate::error::{Error, ErrorKind, Result};
use crate::schema::overwrites;

#[derive(Default)]
pub(super) struct ByTable(Mutex<HashMap<String, Arc<Writers>>>);

/// A list that only grows, and so takes no lock to read.
#[derive(Default)]
pub(super) struct Writers(OnceLock<(&'static EntityMeta, Box<Self>)>);

impl ByTable {
    pub(super) fn of(&self, table: &str) -> Arc<Writers> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(table.to_owned())
            .or_default()
            .clone()
    }
}

impl Writers {
    fn iter(&self) -> impl Iterator<Item = &'static EntityMeta> {
        std::iter::successors(self.0.get(), |(_, rest)| rest.0.get()).map(|(known, _)| *known)
    }

    #[inline]
    pub(super) fn admit(&self, entity: &'static EntityMeta) -> Result<()> {
        let is_known = self
            .iter()
            .any(|known| std::ptr::eq(known, entity) || known.record.id == entity.record.id);
        if is_known { Ok(()) } else { self.join(entity) }
    }

    #[cold]
    fn join(&self, entity: &'static EntityMeta) -> Result<()> {
        let (known, rest) = self.0.get_or_init(|| (entity, Box::default()));
        if known.is(entity) {
            return Ok(());
        }
        if !overwrites(known, entity) {
            return rest.join(entity);
        }
        let message = format!(
            "this client has written `{}` to the table, whose keys can coincide with those of `{}`; give each its own `discriminator` or key prefix, or say `may_share_keys` if that is meant",
            known.name, entity.name
        );
        Err(Error::new(ErrorKind::SchemaConflict, message).in_entity(entity.name))
    }
}
