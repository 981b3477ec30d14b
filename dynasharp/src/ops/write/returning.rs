//! What a write gives back, as types. You choose one with `return_old` or `return_new`.

use bytes::Bytes;

use crate::entity::{Envelope, Expiry, Found, Readable, Storable, Version};
use crate::error::{Error, ErrorKind, Result};
use crate::value::Attributes;
use crate::wire;
#[doc(hidden)]
pub use crate::write::Returns;
use crate::write::{Known, Operation};

/// A write that has been applied.
#[doc(hidden)]
#[derive(Clone, Default)]
pub struct Outcome {
    reply: Bytes,
    returned: Option<Box<Attributes>>,
    version: Option<i128>,
    expiry: Option<Expiry>,
    pub(super) has_written: bool,
}

crate::debug::opaque_debug!([] Outcome;);

/// What a write of an `E` can give back.
pub trait Returning<E> {
    /// The value that `send` gives.
    type Output;

    #[doc(hidden)]
    const RETURNS: Returns;

    #[doc(hidden)]
    fn read(outcome: Outcome) -> Result<Self::Output>;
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

/// The item that a put stored.
pub(super) struct Whole;

impl Outcome {
    #[inline]
    pub(super) fn written(reply: Bytes, operation: &mut Operation) -> Self {
        let Operation { version, expiry, .. } = *operation;
        Self { reply, returned: operation.returned.take(), version, expiry, has_written: true }
    }

    pub(super) fn unchanged(stored: Known) -> Self {
        let returned = if let Known::Item(item) = stored { Some(Box::new(item)) } else { None };
        Self { returned, ..Self::default() }
    }

    fn entity<E: Readable>(self, expiry: Option<Expiry>) -> Result<Option<E>> {
        let mut envelope = Envelope::new(E::MEMBERS, expiry);
        let entity = match self.returned {
            Some(item) if item.is_empty() => return Ok(None),
            Some(item) => E::from_item(&item),
            None => {
                match wire::write::reply(&self.reply, |input| envelope.read(input, |_, _| Ok(true)))
                {
                    Ok(Some(Found::Item(entity))) => entity,
                    Ok(_) => return Ok(None),
                    Err(_) => Err(Error::decode("the reply is damaged")),
                }
            }
        };
        entity.map(Some).map_err(after_write)
    }
}

macro_rules! returning {
    ($($marker:ident: $returns:ident -> $output:ty = |$outcome:ident| $read:expr;)*) => {$(
        impl<E: Storable> Returning<E> for $marker {
            type Output = $output;
            const RETURNS: Returns = Returns::$returns;

            fn read($outcome: Outcome) -> Result<$output> {
                $read
            }
        }
    )*};
}

returning! {
    Nothing: Nothing -> () = |_outcome| Ok(());
    NewVersion: Nothing -> E::StoredVersion = |outcome| Ok(Version::from_stored(outcome.version.unwrap_or(0)));
    MaybeOld: Old -> Option<E> = |outcome| { let expiry = outcome.expiry; outcome.entity(expiry) };
    Whole: New -> Attributes = |outcome| outcome.returned.map(|item| *item).ok_or_else(lacking);
    Old: Old -> E = |outcome| outcome.entity(None)?.ok_or_else(lacking);
    New: New -> E = |outcome| outcome.entity(None)?.ok_or_else(lacking);
}

fn lacking() -> Error {
    after_write(Error::decode("the reply lacks it"))
}

fn after_write(error: Error) -> Error {
    error.causing(ErrorKind::DecodeAfterWrite, "the write was applied, but its item cannot be read")
}
