//! One stream record as a typed change, wherever it came from.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::entity::{DynamoEntity, EntityKey, Envelope, Found, Readable, Trust, key_of};
use crate::error::{Details, Error, Result, SequenceNumber};
use crate::value::{Attributes, Decoder, dynamic};

/// One change to an item of the entity, projection or entity set `T`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change<T> {
    /// What happened, with the images that the stream's view has.
    pub kind: ChangeKind<T>,
    /// The name of the item's entity.
    pub entity: &'static str,
    /// The item's key attributes. [`parse_key`](crate::DynamoEntity::parse_key) makes them typed.
    pub key: Attributes,
    /// The record's position in its shard.
    pub sequence_number: SequenceNumber,
    /// Roughly when it happened.
    pub time: SystemTime,
}

impl<T> Change<T> {
    /// A change to the item with this key, just now and with sequence number 0, to test a handler
    /// with.
    ///
    /// # Errors
    ///
    /// If the key is not valid, or is an untyped [`Item`](crate::Item).
    pub fn new<K: EntityKey>(key: K, kind: ChangeKind<T>) -> Result<Self> {
        let meta = K::Entity::META;
        Ok(Self {
            kind,
            entity: meta.name,
            key: key_of(meta, &key)?.to_attributes(),
            sequence_number: SequenceNumber("0".to_owned()),
            time: SystemTime::now(),
        })
    }
}

/// What happened to an item. An image is `None` where the stream's view leaves it out.
#[derive(Clone, Debug, PartialEq)]
pub enum ChangeKind<T> {
    /// The item is new.
    Inserted {
        /// The item now.
        new: Option<T>,
    },
    /// The item changed.
    Modified {
        /// The item before.
        old: Option<T>,
        /// The item now.
        new: Option<T>,
    },
    /// Someone deleted the item.
    Removed {
        /// The item before.
        old: Option<T>,
    },
    /// DynamoDB deleted the item, since its TTL had passed.
    Expired {
        /// The item before.
        old: Option<T>,
    },
}

impl<T> ChangeKind<T> {
    /// The item before and after.
    pub fn into_images(self) -> (Option<T>, Option<T>) {
        match self {
            Self::Inserted { new } => (None, new),
            Self::Modified { old, new } => (old, new),
            Self::Removed { old } | Self::Expired { old } => (old, None),
        }
    }
}

/// One side of a change: the item and its entity's name, or `None` for another entity's.
pub(super) struct Image<T>(Result<Option<(T, &'static str)>>);

impl<T: Readable> Image<T> {
    /// Consumes the item, unless it is malformed.
    pub(super) fn read(input: &mut Decoder<'_>, trust: Trust) -> Self {
        let (mut entity, mut envelope) = ("", Envelope::new(T::MEMBERS, None));
        envelope.trust.key_spelling = trust.key_spelling;
        let found = envelope.read(input, |_, meta| {
            entity = meta.name;
            Ok(true)
        });
        Self(found.and_then(|found| match found {
            Found::Item(item) => item.map(|item| Some((item, entity))),
            Found::Skipped => Ok(None),
        }))
    }

    pub(super) fn failed(&self) -> bool {
        self.0.is_err()
    }
}

/// A record's parts.
pub(super) struct Record<'a, T> {
    pub(super) event: std::borrow::Cow<'a, str>,
    pub(super) by_ttl: bool,
    pub(super) trust: Trust,
    pub(super) keys: Option<Decoder<'a>>,
    pub(super) old: Option<Image<T>>,
    pub(super) new: Option<Image<T>>,
    pub(super) sequence_number: String,
    /// Since 1970: in seconds, or through Kinesis in milliseconds or microseconds.
    pub(super) time: f64,
}

pub(super) const TTL_PRINCIPAL: &str = "dynamodb.amazonaws.com";

impl<T: Readable> Record<'_, T> {
    pub(super) fn empty(trust: Trust) -> Self {
        Self {
            event: "".into(),
            by_ttl: false,
            trust,
            keys: None,
            old: None,
            new: None,
            sequence_number: String::new(),
            time: 0.0,
        }
    }

    /// `None` for a record of another entity.
    pub(super) fn decode(mut self) -> Result<Option<Change<T>>> {
        let sequence_number = SequenceNumber(std::mem::take(&mut self.sequence_number));
        match self.parts() {
            Ok(parts) => Ok(parts.map(|(kind, entity, key)| {
                // The units overlap only before 1974 and after 5000.
                let since = match self.time {
                    1e14.. => Some(Duration::from_micros(self.time as u64)),
                    1e11.. => Some(Duration::from_millis(self.time as u64)),
                    seconds => Duration::try_from_secs_f64(seconds).ok(),
                };
                let time = since.and_then(|since| UNIX_EPOCH.checked_add(since));
                Change { kind, entity, key, sequence_number, time: time.unwrap_or(UNIX_EPOCH) }
            })),
            Err(error) => Err(error
                .causing(crate::ErrorKind::Decode, &format!("stream record {sequence_number}"))
                .with(Details::Record(sequence_number))),
        }
    }

    fn parts(&mut self) -> Result<Option<(ChangeKind<T>, &'static str, Attributes)>> {
        let keys = self.keys.ok_or_else(|| Error::decode("the record has no keys"))?;
        let mut entity = None;
        // `Some(None)` is an image of another entity.
        let mut item = |image: Option<Image<T>>| -> Result<Option<Option<T>>> {
            let Some(Image(image)) = image else { return Ok(None) };
            let (item, name) = image?.unzip();
            entity = name.or(entity);
            Ok(Some(item))
        };
        let (old, new) = (item(self.old.take())?, item(self.new.take())?);
        if old.is_none() && new.is_none() {
            let member = Envelope::new(T::MEMBERS, None)
                .identify(T::MEMBERS, &mut { keys })?
                .map(|member| T::MEMBERS[member].entity);
            if !self.trust.key_shape && member.is_some_and(|member| member.discriminator.is_some())
            {
                return Err(Error::decode(
                    "the record has no image to show the discriminator; use a view with both images, or accept that with `trust_key_shape()`",
                ));
            }
            entity = member.map(|member| member.name);
        }
        let Some(entity) = entity else { return Ok(None) };
        let kind = match (&*self.event, old, new) {
            // Where entities share a key, one can replace another.
            ("INSERT", _, new) | ("MODIFY", Some(None), new) => {
                ChangeKind::Inserted { new: new.flatten() }
            }
            ("REMOVE", old, _) if self.by_ttl => ChangeKind::Expired { old: old.flatten() },
            ("REMOVE", old, _) | ("MODIFY", old, Some(None)) => {
                ChangeKind::Removed { old: old.flatten() }
            }
            ("MODIFY", old, new) => ChangeKind::Modified { old: old.flatten(), new: new.flatten() },
            _ => return Err(Error::decode("the event is not INSERT, MODIFY or REMOVE")),
        };
        Ok(Some((kind, entity, dynamic::decode_entries(&mut { keys })?)))
    }
}
