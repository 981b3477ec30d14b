//! Each rule keeps one promise, by adding to the draft of an operation. None makes a call or reads a
//! clock, so the same intent, knowledge and context give the same operation.

mod actions;
mod claims;
mod condition;
mod edit;
mod entity;
mod expiry;
mod fence;
mod immutable;
mod index_keys;
mod limits;
mod migration;
mod parts;
mod patch;
mod premise;
mod presence;
mod receipt;
mod repair;
mod resend;
mod returned;
mod seen;
mod stamps;
mod unknown;
mod upsert;
mod validation;
mod version;

pub(crate) use expiry::test as expired;
pub(crate) use fence::TOKEN;
pub(crate) use repair::stale_index_keys;
pub(crate) use seen::unchanged;
pub(crate) use stamps::stamp;
pub(crate) use version::first as first_version;

use super::operation::{CONDITION_FAILED, Failure, Guard};
use super::{Delivery, Edit, Intent, Kind, Known, Operation, Returns, Verb};
use crate::entity::{EntityMeta, Loaded};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Clause, RawPath, Test};
use crate::key::PrimaryKey;
use crate::value::{Attributes, Builtin, Codec, Moment, Value};

/// What the rules know of the world.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) now: &'a dyn Fn() -> Moment,
    /// Random bits, for a first version.
    pub(crate) draw: &'a dyn Fn() -> u32,
    /// Whether other items are written or checked with this one.
    pub(crate) has_company: bool,
    /// Whether a request that fails uses up the caller's token, so that a read is better than a guess.
    pub(crate) has_one_try: bool,
}

/// Why the rules gave no operation.
pub(crate) enum Halt {
    /// They depend on the stored item.
    Read,
    /// The stored item is as the caller wants it.
    Unchanged,
    Refused(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

type Ruling = Result<(), Halt>;

/// `edit` runs `modify`'s closure on a stored item.
pub(crate) fn plan(
    intent: &Intent,
    known: &Known,
    context: Context<'_>,
    edit: &mut dyn FnMut(&Attributes) -> Result<Edit>,
) -> Result<Operation, Halt> {
    let operation = draw_up(intent, known, context, false, edit)?;
    // Claims make it a transaction, so the item to give back must be worked out here.
    if intent.returns != Returns::Nothing
        && operation.returned.is_none()
        && !operation.transfers.is_empty()
    {
        return draw_up(intent, known, context, true, edit);
    }
    Ok(operation)
}

fn draw_up(
    intent: &Intent,
    known: &Known,
    context: Context<'_>,
    has_claims: bool,
    edit: &mut dyn FnMut(&Attributes) -> Result<Edit>,
) -> Result<Operation, Halt> {
    let nothing = Attributes::new();
    let mut whole = Draft::new(intent, context);
    let draft = &mut whole;
    draft.is_transacted |= has_claims;
    expiry::set_clock(draft);

    if !matches!(known, Known::Nothing) {
        let stored = if let Known::Item(item) = known { Some(item) } else { None };
        premise::require(intent, stored.unwrap_or(&nothing))?;
        let live = stored.filter(|item| draft.op.is_live(intent, item));
        (draft.stored, draft.is_absent) = (Some(live.unwrap_or(&nothing)), live.is_none());
    }

    // What the caller requires of the item, in the order in which failures are reported.
    presence::require(draft);
    entity::require(draft);
    parts::require(draft);
    fence::require(draft);
    version::require(draft);
    condition::require(draft);
    if draft.stored.is_some() {
        draft.op.admit(draft.stored.filter(|_| !draft.is_absent))?;
    }

    condition::narrow(draft)?;
    patch::skip_if_empty(draft)?;
    premise::check_version(draft);

    // What is written.
    upsert::complete(draft)?;
    actions::add_own(draft)?;
    edit::add(draft, edit)?;
    entity::add(draft);
    version::add(draft)?;
    stamps::add(draft)?;
    index_keys::add(draft)?;
    repair::add(draft)?;
    migration::add(draft);
    receipt::add(draft);
    limits::check(draft)?;

    // What the entity declares.
    immutable::guard(draft)?;
    validation::check(draft)?;
    claims::transfer(draft)?;

    // How it is sent.
    presence::settle(draft);
    returned::work_out(draft)?;
    unknown::keep(draft)?;
    seen::guard(draft)?;
    expiry::guard(draft);
    premise::guard(draft);
    resend::decide(draft);
    Ok(whole.op)
}

/// What the rules add to a put that can carry no guards.
pub(crate) fn managed_attributes(
    intent: &Intent,
    context: Context<'_>,
) -> Result<Vec<(RawPath, Clause)>> {
    let mut draft = Draft::new(intent, context);
    match [version::add, stamps::add, index_keys::add].iter().try_for_each(|rule| rule(&mut draft))
    {
        Err(Halt::Refused(error)) => Err(error.in_entity(intent.meta.name)),
        _ => Ok(draft.op.clauses),
    }
}

struct Draft<'a> {
    intent: &'a Intent,
    meta: &'static EntityMeta,
    context: Context<'a>,
    now: Option<Moment>,
    /// The live item, if that is known. An absent one has no attributes.
    stored: Option<&'a Attributes>,
    is_absent: bool,
    /// Whether it is known to go in a transaction, which returns no item.
    is_transacted: bool,
    /// The values that fields will have, as far as index keys need them.
    sources: Loaded,
    op: Operation,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    fn new(intent: &'a Intent, context: Context<'a>) -> Self {
        let kind = match intent.verb {
            Verb::Put(_) | Verb::Receipt(_) => Kind::Put,
            Verb::Delete => Kind::Delete,
            Verb::Check { .. } | Verb::Reclaim(_) | Verb::Watch | Verb::Fence(_) => Kind::Check,
            _ => Kind::Update,
        };
        let (meta, sources) = (intent.meta, Loaded::default());
        let (op, is_transacted) = (Operation::new(kind), intent.delivery == Delivery::ExactlyOnce);
        Self {
            intent,
            meta,
            context,
            now: None,
            stored: None,
            is_absent: false,
            is_transacted,
            sources,
            op,
        }
    }

    /// One moment for all rules.
    fn now(&mut self) -> Moment {
        *self.now.get_or_insert_with(self.context.now)
    }

    fn stored(&self) -> Result<&'a Attributes, Halt> {
        self.stored.ok_or(Halt::Read)
    }

    /// Whether the operation stores values that the caller chose.
    fn stores(&self) -> bool {
        matches!(self.intent.verb, Verb::Put(_) | Verb::Update(_) | Verb::Upsert(_) | Verb::Modify)
            && !patch::is_empty(self.intent)
    }

    /// Whether an upsert makes its item from nothing, as a put of all that it works out.
    fn starts_afresh(&self) -> bool {
        self.is_absent && matches!(self.intent.verb, Verb::Upsert(_))
    }

    /// Whether the whole item is worked out here from the stored one: since there is none yet, since
    /// a closure makes it, since a validator wants it, or since no reply will give it back.
    fn foresees_item(&self) -> bool {
        match (&self.intent.verb, self.intent.returns) {
            (Verb::Modify, _) => true,
            (Verb::Put(_) | Verb::Delete, returns) => self.is_transacted && returns == Returns::Old,
            (_, returns) => {
                self.starts_afresh()
                    || self.is_transacted && returns != Returns::Nothing
                    || self.meta.rules.validate.is_some() && self.stores()
            }
        }
    }

    /// What the operation leaves under a top-level name, if it says so outright.
    fn written(&self, name: &str) -> Result<Option<Option<Value>>> {
        let is_there = |(path, _): &&(RawPath, _)| path.depth() == 1 && path.attribute() == name;
        let json = match (self.op.clauses.iter().find(is_there), &self.intent.verb) {
            (Some((_, clause)), _) => {
                return Ok(clause.stored().map(|value| Some(value?.value().into_owned())));
            }
            (None, Verb::Put(put)) => &put.item,
            (None, Verb::Delete) => return Ok(Some(None)),
            (None, Verb::Modify) if self.erases_under_alias(name) => return Ok(Some(None)),
            (None, _) if self.starts_afresh() => &self.intent.key.0,
            (None, _) => return Ok(None),
        };
        let value = PrimaryKey::decoder(json).find(name)?;
        value.map(|mut value| Builtin::decode(&mut value)).transpose().map(Some)
    }

    fn erases_under_alias(&self, name: &str) -> bool {
        let aliases = self.meta.record.field(name).map_or(&[][..], |field| field.aliases);
        let erases = |(path, clause): &(RawPath, Clause)| {
            matches!(clause, Clause::Remove) && aliases.contains(&path.attribute())
        };
        self.stored.is_some_and(|item| !item.contains_key(name))
            && self.op.clauses.iter().any(erases)
    }

    /// The item afterwards, for a put or where it is foreseen.
    fn item_after(&self) -> Result<Attributes, Halt> {
        let mut item = match &self.intent.verb {
            Verb::Put(put) => PrimaryKey::attributes_of(&put.item),
            _ => {
                self.stored()?.clone().into_iter().chain(self.intent.key.to_attributes()).collect()
            }
        };
        // All were worked out here, so each stores or removes a top-level attribute.
        for (path, clause) in &self.op.clauses {
            match clause.stored().flatten() {
                Some(value) => item.insert(path.attribute().to_owned(), value.value().into_owned()),
                None => item.remove(path.attribute()),
            };
        }
        Ok(item)
    }

    #[inline]
    fn guard(&mut self, test: Test, failure: Failure) {
        if test.constant() != Some(true) {
            self.op.guards.push(Guard { test, failure });
        }
    }

    #[inline]
    fn require(&mut self, test: Test, kind: ErrorKind, message: &'static str) {
        self.guard(test, Failure::Fail(kind, message));
    }

    /// Guards something that the plan takes for granted.
    fn assume(&mut self, test: Test) {
        match test {
            Test::All(parts) => parts.into_iter().for_each(|part| self.assume(part)),
            _ if self.starts_afresh()
                || self.op.guards.iter().any(|guard| guard.test.repeats(&test)) => {}
            _ => self.guard(test, Failure::PlanAgain),
        }
    }

    fn assume_unchanged(&mut self, name: &str, stored: &Attributes) {
        self.assume(Test::unchanged(name, stored.get(name)));
    }

    #[inline]
    fn push(&mut self, path: RawPath, clause: Clause) {
        self.op.clauses.push((path, clause));
    }
}
