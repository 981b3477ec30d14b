//! How far a backfill has come.

use base64_simd::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::Cursor;
use crate::schema::Schema;
use crate::write::Scope;

/// A point in a backfill or a migration before which every item has been dealt with. It works only
/// with the same table, entities and segments.
#[derive(Clone, PartialEq, Eq)]
pub struct BackfillCheckpoint {
    /// A hash of the schema's snapshot, and of the keys that the backfill may write.
    pub(super) schema: String,
    pub(super) cursor: Cursor,
}

opaque_debug!([] BackfillCheckpoint;);

pub(super) fn fingerprint(schema: &Schema, scope: &Scope) -> Result<String> {
    let mut hash = Sha256::new_with_prefix(schema.essentials()?);
    if *scope != Scope::default() {
        hash.update(serde_json::json!([scope.only, scope.rewritten]).to_string());
    }
    Ok(shortened(hash))
}

pub(super) fn of_migration(old: &Schema, new: &Schema) -> Result<String> {
    Ok(shortened(Sha256::new_with_prefix(old.essentials()?).chain_update(new.essentials()?)))
}

fn shortened(hash: Sha256) -> String {
    URL_SAFE_NO_PAD.encode_to_string(&hash.finalize()[..12])
}

impl BackfillCheckpoint {
    pub(super) fn cursor_for(&self, fingerprint: &str) -> Result<Cursor> {
        let message = "the checkpoint is from another schema or for other indexes, and would skip items that this one needs repaired";
        match self.schema == fingerprint {
            true => Ok(self.cursor.clone()),
            false => Err(Error::new(ErrorKind::InvalidCursor, message)),
        }
    }

    /// Text to keep, from which anyone can read some items' keys.
    pub fn to_plain(&self) -> String {
        format!("{}.{}", self.schema, self.cursor.to_plain())
    }

    /// Reads the text of [`to_plain`](Self::to_plain).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidCursor`] if it is damaged or oversize.
    pub fn from_plain(text: &str) -> Result<Self> {
        let damaged = || Error::new(ErrorKind::InvalidCursor, "the checkpoint is damaged");
        let (schema, cursor) = text.split_once('.').ok_or_else(damaged)?;
        Ok(Self { schema: schema.to_owned(), cursor: Cursor::from_plain(cursor)? })
    }
}
