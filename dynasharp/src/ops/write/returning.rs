//! What a write gives back, as types. You choose one with `return_old` or `return_new`.

use bytes::Bytes;

use super::{Verb, Write};
use crate::entity::{DynamoEntity, Expiry, Found, Version};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::request::{read_one, read_reply};
use crate::value::Attributes;

#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Returns {
    Nothing,
    Old,
    New,
}

/// A write that has been applied.
#[doc(hidden)]
#[derive(Debug)]
pub struct Outcome {
    pub(super) reply: Bytes,
    pub(super) fresh: Option<Box<Attributes>>,
}

/// What a write of an `E` can give back.
pub trait Returning<E> {
    /// The value that `send` gives.
    type Output;

    #[doc(hidden)]
    const RETURNS: Returns;

    #[doc(hidden)]
    fn read(write: &Write, outcome: Outcome) -> Result<Self::Output>;
}

/// Nothing.
#[derive(Debug)]
pub struct Nothing;

/// The version that was stored, or `()` for an entity with none.
#[derive(Debug)]
pub struct NewVersion;

/// The entity as it was.
#[derive(Debug)]
pub struct Old;

/// The entity as it was, if there was one.
#[derive(Debug)]
pub struct MaybeOld;

/// The entity as it is now.
#[derive(Debug)]
pub struct New;

impl Outcome {
    fn entity<E: DynamoEntity>(
        self,
        returns: Returns,
        expiry: Option<Expiry>,
    ) -> Result<Option<E>> {
        let mut found = Found::Skipped;
        let parsed = read_reply(&self.reply, |member, json| match member {
            "Attributes" if returns != Returns::Nothing => {
                read_one(json, expiry).map(|item| found = item)
            }
            _ => json.skip(),
        });
        parsed.map_err(Error::into_unknown_outcome)?;
        let entity = match (found, self.fresh) {
            (Found::Item(entity), _) => entity,
            (_, Some(item)) if returns == Returns::New => E::from_item(&item),
            _ => return Ok(None),
        };
        entity.map(Some).map_err(|error| {
            error.causing(
                ErrorKind::DecodeAfterWrite,
                "the write was applied, but its item cannot be read",
            )
        })
    }
}

impl Write {
    pub(crate) fn new_version<V: Version>(&self) -> V {
        V::from_stored(if let Verb::Put { version, .. } = self.verb { version } else { 0 })
    }
}

macro_rules! returning {
    ($($marker:ident: $returns:ident -> $output:ty = |$write:ident, $outcome:ident| $read:expr;)*) => {$(
        impl<E: DynamoEntity> Returning<E> for $marker {
            type Output = $output;
            const RETURNS: Returns = Returns::$returns;

            fn read($write: &Write, $outcome: Outcome) -> Result<$output> {
                $read
            }
        }
    )*};
}

returning! {
    Nothing: Nothing -> () = |_write, outcome| outcome.entity::<E>(Returns::Nothing, None).map(drop);
    NewVersion: Nothing -> E::Version = |write, outcome| outcome.entity::<E>(Returns::Nothing, None).map(|_| write.new_version());
    MaybeOld: Old -> Option<E> = |write, outcome| outcome.entity(Returns::Old, write.expiry());
    Old: Old -> E = |_write, outcome| outcome.entity(Returns::Old, None)?.ok_or_else(lacking);
    New: New -> E = |_write, outcome| outcome.entity(Returns::New, None)?.ok_or_else(lacking);
}

fn lacking() -> Error {
    Error::new(ErrorKind::Unavailable, "the reply lacks the item").into_unknown_outcome()
}
