//! Each rule keeps one promise, by adding to the draft of an operation. None makes a call or reads a
//! clock, so the same intent, knowledge and context give the same operation.

mod actions;
mod condition;
mod edit;
mod entity;
mod expiry;
mod index_keys;
mod limits;
mod parts;
mod presence;
mod repair;
mod resend;
mod returned;
mod seen;
mod stamps;
mod upsert;
mod version;

pub(crate) use repair::stale_index_keys;
pub(crate) use version::first as first_version;

use super::operation::{CONDITION_FAILED, Failure, Guard};
use super::{Delivery, Edit, Intent, Kind, Known, Operation, Resend, Returns, Verb};
use crate::entity::{EntityMeta, Loaded};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Clause, RawPath, Test};
use crate::value::{Attributes, Moment};

/// What the rules know of the world.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) now: &'a dyn Fn() -> Moment,
    /// Random bits, for a first version.
    pub(crate) draw: &'a dyn Fn() -> u32,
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
    let nothing = Attributes::new();
    let mut whole = Draft::new(intent, context);
    let draft = &mut whole;
    expiry::set_clock(draft);

    if !matches!(known, Known::Nothing) {
        let stored = if let Known::Item(item) = known { Some(item) } else { None };
        let live = stored.filter(|item| draft.op.is_live(intent, item));
        (draft.stored, draft.is_absent) = (Some(live.unwrap_or(&nothing)), live.is_none());
    }

    // What the caller requires of the item, in the order in which failures are reported.
    presence::require(draft);
    entity::require(draft);
    parts::require(draft);
    version::require(draft);
    condition::require(draft);
    if draft.stored.is_some() {
        draft.op.admit(draft.stored.filter(|_| !draft.is_absent))?;
    }

    condition::narrow(draft)?;

    // What is written.
    upsert::complete(draft)?;
    actions::add_own(draft)?;
    edit::add(draft, edit)?;
    entity::add(draft);
    version::add(draft)?;
    stamps::add(draft)?;
    index_keys::add(draft)?;
    repair::add(draft)?;
    limits::check(draft)?;

    // How it is sent.
    presence::settle(draft);
    returned::work_out(draft)?;
    seen::guard(draft)?;
    expiry::guard(draft);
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
    /// The values that fields will have, as far as index keys need them.
    sources: Loaded,
    op: Operation,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    fn new(intent: &'a Intent, context: Context<'a>) -> Self {
        let kind = match intent.verb {
            Verb::Put(_) => Kind::Put,
            Verb::Delete => Kind::Delete,
            Verb::Check { .. } => Kind::Check,
            _ => Kind::Update,
        };
        let op = Operation {
            kind,
            clauses: Vec::new(),
            guards: Vec::new(),
            expiry: None,
            waiver: None,
            version: None,
            draws_version: false,
            checked_version: None,
            returned: None,
            resend: Resend::Never,
            rests_on_item: false,
            may_overflow: false,
        };
        let (meta, sources) = (intent.meta, Loaded::default());
        Self { intent, meta, context, now: None, stored: None, is_absent: false, sources, op }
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
    }

    /// Whether an upsert makes its item from nothing, as a put of all that it works out.
    fn starts_afresh(&self) -> bool {
        self.is_absent && matches!(self.intent.verb, Verb::Upsert(_))
    }

    /// Whether the whole item is worked out here: since there is none yet, since a closure makes it,
    /// or since it must be given back from a transaction, which returns none.
    fn foresees_item(&self) -> bool {
        let Intent { verb, delivery, returns, .. } = self.intent;
        self.starts_afresh()
            || matches!(verb, Verb::Modify)
            || (*delivery == Delivery::ExactlyOnce && *returns != Returns::Nothing)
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
