//! What the caller asked for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::entity::{DynamoEntity, EntityMeta, UniqueMeta, key_of};
use crate::error::Result;
use crate::expr::{Action, Test};
use crate::key::{Fields, Parts, PrimaryKey};
use crate::value::{Attributes, Literal, Scalar, Value};

#[derive(Clone)]
pub(crate) struct Intent {
    pub(crate) meta: &'static EntityMeta,
    pub(crate) key: PrimaryKey,
    pub(crate) verb: Verb,
    pub(crate) condition: Test,
    pub(crate) expected_version: Option<i128>,
    /// Fields whose values the caller has at hand, by their stored names.
    pub(crate) given: Vec<(&'static str, Literal)>,
    /// The fields of the key as the caller spelled them, where the rules need them.
    pub(crate) key_fields: Vec<(&'static str, Literal)>,
    /// The values in the key, if others could give it too.
    pub(crate) parts: Option<Parts>,
    /// The attributes behind its unique values, as the caller last saw them.
    pub(crate) guess: Option<Box<Attributes>>,
    /// What a transaction's closure saw of the item, expired or not.
    pub(crate) premise: Option<Box<Test>>,
    /// Whether it is to write nothing if it has no actions.
    pub(crate) is_patch: bool,
    pub(crate) returns: Returns,
    pub(crate) delivery: Delivery,
    pub(crate) include_expired: bool,
    pub(crate) no_reads: bool,
}

#[derive(Clone)]
pub(crate) enum Verb {
    Put(Encoded),
    Delete,
    Check {
        exists: bool,
    },
    Update(Vec<Action>),
    Upsert(Vec<Action>),
    /// Writes what an [`Edit`] of the stored item changes.
    Modify,
    /// Makes the index keys what the stored fields render.
    Repair(Arc<Scope>),
    /// Rewrites an item as another struct, or is one half of moving it.
    Migrate(Arc<super::migration::Rewrite>),
    /// Takes the claim for a value that the item has already.
    Reclaim(&'static UniqueMeta),
    /// Only requires its premise.
    Watch,
    Receipt(Arc<Receipt>),
    /// Requires that a lease's last grant has this token.
    Fence(u64),
}

/// The record that a transaction has been applied.
pub(crate) struct Receipt {
    /// What tells the caller's own receipt from an earlier one.
    pub(crate) attempt: String,
    pub(crate) lifetime: Duration,
    pub(crate) marks: Vec<(&'static str, Value)>,
    /// The table's TTL attribute.
    pub(crate) ttl: Option<String>,
}

/// The attributes that a repair may write.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    /// Those that it looks at, and adds where they are missing. `None` for all.
    pub(crate) only: Option<BTreeSet<String>>,
    /// Those that it may change or remove.
    pub(crate) rewritten: BTreeSet<String>,
}

impl Scope {
    pub(crate) fn covers(&self, attribute: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(attribute))
    }
}

/// An entity that is to be stored whole.
#[derive(Clone)]
pub(crate) struct Encoded {
    /// Its JSON, less what the rules add.
    pub(crate) item: Vec<u8>,
    pub(crate) overwrite: Overwrite,
    pub(crate) version: Option<i128>,
    pub(crate) created_at: Option<Box<Scalar<'static>>>,
    /// Set if attributes that the entity does not model are to survive.
    pub(crate) keeps_unknown: Option<Reread>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overwrite {
    Never,
    /// An item of the same entity and version.
    Own,
    /// Whatever has the key, as a batch does.
    Anything,
}

#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Returns {
    Nothing,
    Old,
    New,
}

/// What the caller accepts when a reply is lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// `OutcomeUnknown`, unless a resend cannot take effect too.
    AtMostOnce,
    /// A second effect, of a write that only overwrites.
    Overwrites,
    AtLeastOnce,
    /// The cost of a token.
    ExactlyOnce,
}

/// What is known of the stored item.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Known {
    #[default]
    Nothing,
    Absent,
    Item(Attributes),
}

impl From<Option<Attributes>> for Known {
    fn from(stored: Option<Attributes>) -> Self {
        stored.map_or(Self::Absent, Self::Item)
    }
}

/// A stored item as its entity encodes it, before and after `modify`'s closure.
pub(crate) struct Edit {
    pub(crate) before: Attributes,
    pub(crate) after: Attributes,
    pub(crate) reread: Reread,
}

/// What an entity encodes an item as, once it has read it.
pub(crate) type Reread = fn(&Attributes) -> Result<Attributes>;

impl Intent {
    #[inline(always)]
    pub(crate) fn new(meta: &'static EntityMeta, key: PrimaryKey, verb: Verb) -> Self {
        Self {
            meta,
            key,
            verb,
            condition: Test::TRUE,
            expected_version: None,
            given: Vec::new(),
            key_fields: Vec::new(),
            parts: None,
            guess: None,
            premise: None,
            is_patch: false,
            returns: Returns::Nothing,
            delivery: Delivery::AtMostOnce,
            include_expired: false,
            no_reads: false,
        }
    }

    /// `meta` has the key's names if the entity is untyped.
    #[inline(always)]
    pub(crate) fn put<E: DynamoEntity>(
        meta: &'static EntityMeta,
        entity: &E,
        item: Vec<u8>,
        overwrite: Overwrite,
    ) -> Result<Self> {
        let encoded =
            Encoded { item, overwrite, version: None, created_at: None, keeps_unknown: None };
        let mut intent = Self::new(meta, key_of(meta, entity)?, Verb::Put(encoded));
        if E::META.can_be_ambiguous() {
            intent.note_parts(entity.fields())?;
        }
        if E::META.has_managed_fields() {
            intent.note_managed(entity.fields())?;
        }
        Ok(intent)
    }

    /// Keeps the fields behind the unique values of a loaded entity. A key has none.
    pub(crate) fn note_unique_fields(&mut self, fields: &dyn Fields) {
        let literals = self.meta.literals(self.meta.rules.unique_sources(), fields);
        self.guess = literals.ok().map(|literals| {
            let stored = literals.iter().filter(|(_, value)| !value.is_null());
            let stored =
                stored.map(|(name, value)| ((*name).to_owned(), value.value().into_owned()));
            Box::new(stored.chain(self.key.to_attributes()).collect())
        });
    }

    /// Whether it changes what its entity stores.
    #[inline]
    pub(crate) fn is_entitys_write(&self) -> bool {
        matches!(
            self.verb,
            Verb::Put(_) | Verb::Delete | Verb::Update(_) | Verb::Upsert(_) | Verb::Modify
        )
    }

    /// Whether its request holds the time.
    #[inline]
    pub(crate) fn goes_by_the_clock(&self) -> bool {
        self.meta.ttl.is_some()
            || self.meta.stamp_sources() != 0
            || matches!(self.verb, Verb::Receipt(_))
    }

    /// Keeps the key's fields.
    pub(crate) fn note_key_fields(&mut self, fields: &dyn Fields) -> Result<()> {
        self.meta.literals(self.meta.table_key_sources(), fields).map(|all| self.key_fields = all)
    }

    /// Keeps the key's values, if others could give the same key.
    pub(crate) fn note_parts(&mut self, fields: &dyn Fields) -> Result<()> {
        self.parts = self.meta.doubtful_parts(fields)?;
        if self.parts.is_some() { self.note_key_fields(fields) } else { Ok(()) }
    }

    /// Keeps what the rules need of an entity to add its version and stamps.
    fn note_managed(&mut self, fields: &dyn Fields) -> Result<()> {
        let (meta, stamps) = (self.meta, self.meta.stamp_sources());
        if let Verb::Put(put) = &mut self.verb {
            put.version = meta.version_in(fields)?;
            self.expected_version = put.version.filter(|_| put.overwrite == Overwrite::Own);
            let created_at = meta.created_at.map(|input| input.read(fields)).transpose()?;
            put.created_at = created_at.map(|time| Box::new(time.into_owned()));
        }
        let keys = meta.derived_keys.iter().map(|key| key.sources());
        let beside_stamps =
            keys.filter(|sources| sources & stamps != 0).fold(0, |all, more| all | more);
        meta.literals(beside_stamps & !stamps, fields).map(|given| self.given = given)
    }

    pub(crate) fn given(&self, field: &str) -> Option<&Literal> {
        self.given.iter().find(|(name, _)| *name == field).map(|(_, value)| value)
    }

    pub(crate) fn require(&mut self, test: Test) {
        self.condition = std::mem::replace(&mut self.condition, Test::TRUE).and(test);
    }

    pub(crate) fn actions(&self) -> &[Action] {
        if let Verb::Update(actions) | Verb::Upsert(actions) = &self.verb { actions } else { &[] }
    }
}

impl EntityMeta {
    /// The version of a loaded entity. A key has none.
    #[inline]
    pub(crate) fn version_in(&self, fields: &dyn Fields) -> Result<Option<i128>> {
        let loaded =
            self.version.filter(|input| input.field.and_then(|at| fields.source(at)).is_some());
        loaded.map_or(Ok(None), |input| Ok(input.read(fields)?.to_integer()))
    }
}
