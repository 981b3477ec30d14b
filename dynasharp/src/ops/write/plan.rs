//! A write's request, and what its failure means.
//!
//! A write goes out on assumptions about the stored item, each guarded by a condition. A failed
//! condition returns the item, so we either name the cause or plan again from what is really there.

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Changes;
use super::returning::Returns;
use crate::entity::{EntityMeta, Expiry, Readable, check_item_size};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Arg, Clause, Comparator, RawPath, Renderer, Test};
use crate::key::PrimaryKey;
use crate::ops::Table;
use crate::transport::Operation;
use crate::value::{Attributes, Literal, Number, dynamic};

#[derive(Clone)]
pub struct Write {
    pub(crate) table: Table,
    pub(crate) meta: &'static EntityMeta,
    pub(crate) key: PrimaryKey,
    pub(crate) verb: Verb,
    pub(crate) condition: Test,
    pub(crate) expected_version: Option<i128>,
    pub(crate) include_expired: bool,
    pub(crate) accepts_doubling: bool,
}

#[derive(Clone)]
pub(crate) enum Verb {
    /// The item's JSON, and the version in it.
    Put {
        item: Vec<u8>,
        creates: bool,
        version: i128,
    },
    Delete,
    Check {
        exists: bool,
    },
    Update(Changes),
    /// Clauses that were worked out from a stored item.
    Patch(Vec<(RawPath, Clause)>),
}

/// What is known of the stored item.
#[derive(Clone, Default)]
pub(crate) enum Known {
    #[default]
    Nothing,
    Absent,
    Item(Attributes),
}

/// How a write is sent.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Alone(Returns),
    /// In a transaction, inside an object that names its kind.
    Step,
}

pub(crate) struct Planned {
    /// `None` is a transaction's `ConditionCheck`.
    pub(crate) operation: Option<Operation>,

    /// The assumptions that the plan made.
    pub(crate) guards: Vec<Test>,
    /// The whole item, where an upsert starts afresh.
    pub(crate) fresh: Option<Box<Attributes>>,
}

impl Write {
    pub(crate) fn new(
        table: &Table,
        meta: &'static EntityMeta,
        key: PrimaryKey,
        verb: Verb,
    ) -> Self {
        Self {
            table: table.clone(),
            meta,
            key,
            verb,
            condition: Test::TRUE,
            expected_version: None,
            include_expired: false,
            accepts_doubling: false,
        }
    }

    pub(crate) fn require(&mut self, test: Test) {
        self.condition = std::mem::replace(&mut self.condition, Test::TRUE).and(test);
    }

    pub(crate) fn expiry(&self) -> Option<Expiry> {
        (self.meta.ttl.is_some() && !self.include_expired).then(|| self.table.expiry())
    }

    fn is_upsert(&self) -> bool {
        matches!(&self.verb, Verb::Update(changes) if changes.creates)
    }

    /// Whether the item must be there, must not, or may be either.
    fn presence(&self) -> Option<bool> {
        match &self.verb {
            Verb::Put { creates, .. } => creates.then_some(false),
            Verb::Delete => self.expected_version.filter(|version| *version != 0).map(|_| true),
            Verb::Check { exists } => Some(*exists),
            Verb::Update(changes) => (!changes.creates).then_some(true),
            Verb::Patch(_) => Some(true),
        }
    }

    /// Whether a resend leaves the item as one send does, or fails a version check.
    pub(crate) fn is_repeatable(&self) -> bool {
        let by_itself = match &self.verb {
            Verb::Update(changes) => {
                self.meta.version.is_none()
                    && changes.actions.iter().all(|action| action.is_repeatable())
            }
            // Its guards would pass again if another writer had put the old values back.
            Verb::Patch(_) => false,
            _ => true,
        };
        by_itself || self.accepts_doubling || self.expected_version.is_some()
    }

    fn version_test(&self) -> Test {
        let Some((input, version)) = self.meta.version.zip(self.expected_version) else {
            return Test::TRUE;
        };
        let field = self.meta.sources[input.field.unwrap_or_default()].field;
        let expected = Arg::number(Number::try_from(version).unwrap_or_default());
        let is_expected = |stored| Test::Compare(stored, Comparator::Eq, expected.clone()).folded();
        Test::reading(RawPath::new(crate::expr::Step::Field(field)), version == 0, is_expected)
    }

    /// What the write requires of the item's presence, entity and version.
    fn requirement(&self, presence: Option<bool>) -> Test {
        let key = || RawPath::named(self.meta.partition.name);
        let is_ours = self.meta.discriminator.map(|(name, value)| {
            Test::Compare(
                Arg::Path(RawPath::named(name)),
                Comparator::Eq,
                Arg::Literal(Literal::Text(SmolStr::new_static(value))),
            )
        });
        let item = match (presence, is_ours) {
            (Some(true), is_ours) => is_ours.unwrap_or_else(|| Test::exists(key())),
            (Some(false), _) => Test::not_exists(key()),
            (None, Some(is_ours)) => Test::not_exists(key()).or(is_ours),
            (None, None) => Test::TRUE,
        };
        if self.expected_version.is_some() { item.and(self.version_test()) } else { item }
    }

    #[inline]
    fn expired_test(&self) -> Option<Test> {
        let (earliest, latest) = self.expiry()?.span().into_inner();
        Some(Test::Between(
            Arg::Path(RawPath::named(self.meta.ttl?.name)),
            Arg::number(earliest),
            Arg::number(latest),
        ))
    }

    /// Appends the request, left open after a comma, to `body`. Appends nothing and gives `None` if
    /// the stored item must be read first.
    pub(crate) fn plan(
        &self,
        known: &Known,
        form: Form,
        body: &mut Vec<u8>,
    ) -> Result<Option<Planned>> {
        let returns = if let Form::Alone(returns) = form { returns } else { Returns::Nothing };
        let (mut guards, mut fresh, mut presence) = (Vec::new(), None, self.presence());
        let worked_out;
        let (operation, clauses): (_, &[(RawPath, Clause)]) = match &self.verb {
            Verb::Put { .. } => (Some(Operation::PutItem), &[]),
            Verb::Delete => (Some(Operation::DeleteItem), &[]),
            Verb::Check { .. } => (None, &[]),
            Verb::Patch(clauses) => (Some(Operation::UpdateItem), clauses),
            Verb::Update(changes) if matches!(known, Known::Absent) => {
                (fresh, presence) = (Some(Box::new(changes.fresh_item(self)?)), Some(false));
                (Some(Operation::PutItem), &[])
            }
            Verb::Update(changes) => {
                let stored = if let Known::Item(item) = known { Some(item) } else { None };
                let Some(clauses) = changes.clauses(self, stored, &mut guards)? else {
                    return Ok(None);
                };
                worked_out = clauses;
                // DynamoDB creates no item for an update that only takes away. And the embedded engine
                // returns a bare key as the old item of an update that created one.
                if returns == Returns::Old
                    || worked_out
                        .iter()
                        .all(|(_, clause)| matches!(clause, Clause::Remove | Clause::Delete(_)))
                {
                    presence = Some(true);
                }
                ((!worked_out.is_empty()).then_some(Operation::UpdateItem), &worked_out)
            }
        };
        if let Form::Step = form {
            body.extend_from_slice(match operation {
                Some(Operation::PutItem) => b"{\"Put\":",
                Some(Operation::DeleteItem) => b"{\"Delete\":",
                Some(_) => b"{\"Update\":",
                None => b"{\"ConditionCheck\":",
            });
        }
        self.open(fresh.as_deref(), body)?;

        let mut required = self.requirement(presence);
        let (mut user, always) = (&self.condition, Test::TRUE);
        let mut alive = Test::TRUE;
        let is_unconditional = required.constant() == Some(true) && user.constant() == Some(true);
        if (!is_unconditional || !clauses.is_empty())
            && let Some(expired) = self.expired_test()
        {
            // An expired item counts as none, but an update cannot start afresh over it.
            let nothing = Attributes::new();
            if clauses.is_empty() && required.holds(&nothing) && user.holds(&nothing) {
                (required, user) = (required.and(user.clone()).or(expired), &always);
            } else {
                alive = expired.negated();
            }
        }
        let mut renderer = Renderer::new();
        renderer.update(clauses, body)?;
        let before = body.len();
        let mut tests = SmallVec::<[_; 8]>::from_slice(&[&required, &alive, user]);
        tests.extend(&guards);
        renderer.condition("ConditionExpression", &tests, body)?;
        drop(tests);
        if body.len() > before {
            body.extend_from_slice(b"\"ReturnValuesOnConditionCheckFailure\":\"ALL_OLD\",");
        }
        renderer.finish(body)?;
        drop(renderer);
        body.extend_from_slice(match returns {
            Returns::Old if fresh.is_none() => b"\"ReturnValues\":\"ALL_OLD\",",
            Returns::New if fresh.is_none() => b"\"ReturnValues\":\"ALL_NEW\",",
            _ => b"",
        });
        if fresh.is_some() {
            guards.push(Test::Always(false));
        }
        Ok(Some(Planned { operation, guards, fresh }))
    }

    /// Room for the request, as far as that is quick to tell.
    pub(crate) fn usual_len(&self) -> usize {
        self.table.name().len()
            + match &self.verb {
                Verb::Put { item, .. } => item.len() + 320,
                _ => 880,
            }
    }

    /// Appends the request up to and including the item or the key.
    fn open(&self, fresh: Option<&Attributes>, body: &mut Vec<u8>) -> Result<()> {
        body.extend_from_slice(self.table.opening());
        if let Verb::Put { item, .. } = &self.verb {
            body.extend_from_slice(b"\"Item\":");
            body.extend_from_slice(item);
        } else if let Some(item) = fresh {
            body.extend_from_slice(b"\"Item\":");
            let start = body.len();
            dynamic::write_item(item, body)?;
            check_item_size(&body[start..])?;
        } else {
            body.extend_from_slice(b"\"Key\":");
            body.extend_from_slice(&self.key.0);
        }
        body.push(b',');
        Ok(())
    }

    /// Fails with the reason if the write cannot go ahead on this stored item.
    pub(crate) fn admit(&self, stored: Option<Attributes>) -> Result<Known> {
        let ttl = self.expiry().zip(self.meta.ttl);
        let stored = stored
            .filter(|item| !ttl.is_some_and(|(expiry, ttl)| expiry.covers(item.get(ttl.name))));
        let nothing = Attributes::new();
        let item = stored.as_ref().unwrap_or(&nothing);
        let is_foreign = stored.is_some() && self.meta.disowns(item);
        let (kind, message) = match (self.presence(), &stored) {
            (Some(false), Some(_)) => (ErrorKind::AlreadyExists, "an item with this key exists"),
            (Some(true), None) => (ErrorKind::NotFound, "the item does not exist, or has expired"),
            (Some(true), _) if is_foreign => {
                (ErrorKind::NotFound, "the item with this key lacks the entity's discriminator")
            }
            _ if is_foreign => {
                (ErrorKind::WrongEntity, "the item with this key lacks the entity's discriminator")
            }
            _ if !self.version_test().holds(item) => match self.expected_version {
                Some(0) => (
                    ErrorKind::VersionConflict,
                    "the stored version is not the expected one: 0 stands for a new item, so keep the version that each write returns",
                ),
                _ => (ErrorKind::VersionConflict, "the stored version is not the expected one"),
            },
            _ if !self.condition.holds(item) => {
                (ErrorKind::ConditionFailed, "the condition does not hold")
            }
            _ => return Ok(stored.map_or(Known::Absent, Known::Item)),
        };
        Err(stored
            .into_iter()
            .map(StoredItem)
            .fold(Error::new(kind, message), Error::with_attachment))
    }

    /// After a failed condition: the reason, or what the next plan should go by.
    pub(crate) fn diagnose(&self, guards: &[Test], stored: Option<Attributes>) -> Result<Known> {
        match self.admit(stored)? {
            Known::Item(item) if guards.iter().all(|guard| guard.holds(&item)) => {
                Err(Error::new(ErrorKind::ConditionFailed, "the condition does not hold")
                    .with_attachment(StoredItem(item)))
            }
            // The item is gone or has expired since the plan was made.
            Known::Absent if !self.is_upsert() => Ok(Known::Nothing),
            known => Ok(known),
        }
    }

    /// Names the operation, entity and key in an error.
    pub(crate) fn explain(&self, error: Error) -> Error {
        let operation = match self.verb {
            Verb::Put { .. } => "PutItem",
            Verb::Delete => "DeleteItem",
            Verb::Check { .. } => "ConditionCheck",
            Verb::Update(_) | Verb::Patch(_) => "UpdateItem",
        };
        error
            .in_operation(operation, self.table.name())
            .in_entity(self.meta.name)
            .with_key(self.key.to_attributes())
    }
}

struct StoredItem(Attributes);

impl Error {
    /// The item that a write's condition failed on, if one was there.
    pub fn stored_item(&self) -> Option<&Attributes> {
        self.attachment().map(|StoredItem(item)| item)
    }

    /// [`stored_item`](Self::stored_item) as an entity, if it is one.
    pub fn stored<T: Readable>(&self) -> Option<T> {
        T::from_item(self.stored_item()?).ok()
    }
}
