//! The entities that a client has written to each table, so that none overwrites another by mistake.

use std::sync::OnceLock;

use crate::entity::EntityMeta;
use crate::error::{Error, ErrorKind, Result};
use crate::schema::overwrites;

/// A list that only grows, and so takes no lock to read.
#[derive(Default)]
pub(super) struct Writers(OnceLock<(&'static EntityMeta, Box<Self>)>);

impl Writers {
    pub(super) fn iter(&self) -> impl Iterator<Item = &'static EntityMeta> {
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
