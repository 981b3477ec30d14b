//! What an update does to one path, and how DynamoDB can be asked to do it.

use super::{Arg, Comparator, RawPath, Step, Test, spelling};
use crate::error::{Error, Result};
use crate::value::{AttributeType, Literal, Math, Number, Speller, Value, dynamic};

#[derive(Clone)]
pub struct Action {
    pub(crate) path: RawPath,
    pub(crate) change: Change,
}

#[derive(Clone)]
pub enum Change {
    Set(Literal),
    SetIfAbsent(Literal),
    /// As `SetIfAbsent`, where a stored NULL already reads as the value.
    Fill(Literal),
    Copy(RawPath),
    Remove,
    Splice {
        elements: Vec<Value>,
        in_front: bool,
    },
    /// Adds the members of a set; NULL has none.
    Insert(Literal),
    /// With the members' codec if they have many spellings, so that DynamoDB could miss one.
    Delete(Literal, Option<Speller>),
    Sum {
        left: Term,
        subtracts: bool,
        right: Term,
        math: &'static Math,
        /// The sum, if it fits the field.
        add: fn(Number, Number) -> Option<Number>,
    },
}

#[derive(Clone)]
pub enum Term {
    Field(RawPath),
    Number(Number),
}

/// One action in DynamoDB's grammar.
#[derive(Clone)]
pub(crate) enum Clause {
    Set(Arg),
    SetIfAbsent(Arg),
    Splice {
        default: Arg,
        elements: Arg,
        in_front: bool,
    },
    /// `source + amount`, or `amount - source`.
    Offset {
        source: RawPath,
        default: Arg,
        amount: Arg,
        subtracts_source: bool,
    },
    Remove,
    Add(Arg),
    Delete(Arg),
}

impl Clause {
    /// Sets the value, or removes the attribute if there is none.
    #[inline]
    pub(crate) fn storing(value: Option<impl Into<Literal>>) -> Self {
        value.map_or(Self::Remove, |value| Self::Set(Arg::literal(value)))
    }

    /// What the clause leaves at its path, if it says so outright.
    #[inline]
    pub(crate) fn stored(&self) -> Option<Option<&Literal>> {
        match self {
            Self::Set(Arg::Literal(value)) => Some(Some(value)),
            Self::Remove => Some(None),
            _ => None,
        }
    }

    pub(crate) const KEYWORDS: [&str; 4] = ["SET ", "REMOVE ", "ADD ", "DELETE "];

    /// Its position in [`KEYWORDS`](Self::KEYWORDS).
    #[inline]
    pub(crate) fn section(&self) -> usize {
        match self {
            Self::Remove => 1,
            Self::Add(_) => 2,
            Self::Delete(_) => 3,
            _ => 0,
        }
    }
}

/// What a missing number counts as.
pub(super) fn default_number(path: &RawPath) -> Number {
    path.last().missing().as_ref().and_then(dynamic::number).unwrap_or(Number::ZERO)
}

/// No part of the path is stored under an alias, or under another spelling of its key.
fn under_own_names(path: &RawPath) -> Test {
    let alias_absent = |(depth, step): (usize, &Step)| {
        let parent = if step.aliases().is_empty() { None } else { path.ancestor(depth) };
        let at = move |alias: &&'static str| RawPath::below(parent.as_ref(), Step::name(alias));
        step.aliases().iter().map(at).map(Test::not_exists)
    };
    Test::all(path.steps().enumerate().flat_map(alias_absent))
        .and(spelling::foreign_keys(path).negated())
}

/// The path's parent exists, and so does a list element. Without this DynamoDB would refuse the
/// update, or append where the index is past the end.
fn reachable(path: &RawPath) -> Test {
    let own_names = under_own_names(path);
    match (path.ancestor(path.rest().len()), path.last()) {
        (None, _) => own_names,
        (Some(_), Step::Index(..)) => own_names.and(Test::exists(path.clone())),
        (Some(parent), _) => own_names.and(Test::is(parent, AttributeType::M)),
    }
}

fn absent_or(path: &RawPath, test: Test) -> Test {
    Test::not_exists(path.clone()).or(test)
}

impl Action {
    /// Setting `None` or an empty set removes a struct's field.
    pub(crate) fn new(path: RawPath, change: Change) -> Self {
        let omits_null = matches!(path.last(), Step::Field(field) if field.form.omissible);
        match change {
            Change::Set(value) if omits_null && value.is_null() => {
                Self { path, change: Change::Remove }
            }
            change => Self { path, change },
        }
    }

    /// Whether the action does nothing to any item.
    pub(crate) fn is_empty(&self) -> bool {
        match &self.change {
            Change::Insert(members) | Change::Delete(members, _) => members.is_null(),
            Change::Splice { elements, .. } => elements.is_empty(),
            Change::SetIfAbsent(value) => {
                value.is_null() && matches!(self.path.last(), Step::Field(f) if f.form.omissible)
            }
            _ => false,
        }
    }

    /// Whether doing it twice gives the same item as once.
    pub(crate) fn is_repeatable(&self) -> bool {
        match self.change {
            Change::Set(_)
            | Change::SetIfAbsent(_)
            | Change::Fill(_)
            | Change::Insert(_)
            | Change::Delete(..) => true,
            Change::Remove => !matches!(self.path.last(), Step::Index(..)),
            Change::Copy(_) | Change::Splice { .. } | Change::Sum { .. } => false,
        }
    }

    /// Whether both add members to one set or delete some, which can be done one after the other.
    pub(crate) fn edits_one_set_with(&self, other: &Self) -> bool {
        [self, other]
            .iter()
            .all(|action| matches!(action.change, Change::Insert(_) | Change::Delete(..)))
            && self.path.is(&other.path)
    }

    /// Roughly how many tests its guard has that its siblings do not share.
    pub(crate) fn own_guards(&self) -> usize {
        let needs_only_its_parent = matches!(self.change, Change::Set(_) | Change::Remove)
            && !matches!(self.path.last(), Step::Index(..));
        let keys = self.path.rest().iter().filter(|step| step.doubtful_key().is_some()).count();
        usize::from(self.path.depth() > 1 && !needs_only_its_parent) + 4 * keys
    }

    /// Whether DynamoDB may refuse it for a result that a float would simply round.
    pub(crate) fn may_overflow(&self) -> bool {
        matches!(self.change, Change::Sum { math: Math::Float, .. })
    }

    /// The other paths that the action reads.
    pub(crate) fn operands(&self) -> impl Iterator<Item = &RawPath> {
        fn field(term: &Term) -> Option<&RawPath> {
            if let Term::Field(path) = term { Some(path) } else { None }
        }
        let paths = match &self.change {
            Change::Copy(source) => [Some(source), None],
            Change::Sum { left, right, .. } => [field(left), field(right)],
            _ => [None, None],
        };
        paths.into_iter().flatten()
    }

    /// The clause, and a guard under which it has the right effect. `None` if DynamoDB cannot be
    /// trusted with the action, so that it must be worked out here from the stored item.
    pub(crate) fn on_server(&self) -> Option<(Clause, Test)> {
        let path = &self.path;
        let is_null = |path: &RawPath| Test::is(path.clone(), AttributeType::Null);
        let typed = |set: &Literal| {
            set.attribute_type().map(|tag| absent_or(path, Test::is(path.clone(), tag)))
        };
        let (clause, guard) = match &self.change {
            Change::Set(value) => (Clause::Set(Arg::literal(value.clone())), Test::TRUE),
            Change::SetIfAbsent(value) => {
                (Clause::SetIfAbsent(Arg::literal(value.clone())), is_null(path).negated())
            }
            Change::Fill(value) => (Clause::SetIfAbsent(Arg::literal(value.clone())), Test::TRUE),
            Change::Remove => (Clause::Remove, Test::TRUE),
            Change::Copy(source) => {
                let present = Test::exists(source.clone()).and(is_null(source).negated());
                (Clause::Set(Arg::Path(source.clone())), present)
            }
            Change::Splice { elements, in_front } => {
                let default =
                    path.last().missing().filter(Value::is_l).unwrap_or(Value::L(Vec::new()));
                let elements = Arg::literal(Value::L(elements.clone()));
                let clause = Clause::Splice {
                    default: Arg::literal(default),
                    elements,
                    in_front: *in_front,
                };
                (clause, absent_or(path, Test::is(path.clone(), AttributeType::L)))
            }
            Change::Insert(members) => {
                (Clause::Add(Arg::literal(members.clone())), typed(members)?)
            }
            // Deleting the last member would take the element out of its list or map.
            Change::Delete(_, Some(_)) => return None,
            Change::Delete(..) if path.last().is_element() && !path.last().is_untyped() => {
                return None;
            }
            Change::Delete(members, None) => {
                (Clause::Delete(Arg::literal(members.clone())), typed(members)?)
            }
            Change::Sum { left, subtracts, right, math, .. } => match (left, *subtracts, right) {
                (Term::Field(source), false, Term::Number(amount))
                | (Term::Number(amount), false, Term::Field(source)) => {
                    self.offset(source, *amount, false, math)?
                }
                (Term::Field(source), true, Term::Number(amount)) => {
                    self.offset(source, -*amount, false, math)?
                }
                (Term::Number(amount), true, Term::Field(source)) => {
                    self.offset(source, *amount, true, math)?
                }
                _ => return None,
            },
        };
        Some((clause, if path.is_simple() { guard } else { reachable(path).and(guard) }))
    }

    fn offset(
        &self,
        source: &RawPath,
        amount: Number,
        subtracts_source: bool,
        math: &Math,
    ) -> Option<(Clause, Test)> {
        let default = default_number(source);
        let guard = match *math {
            Math::Checked => return None,
            Math::Free | Math::Float => {
                absent_or(source, Test::is(source.clone(), AttributeType::N))
            }
            Math::Bounded { min, max } => {
                // The values of the source for which the result is in range.
                let by = amount.scaled(0)?;
                let (low, high) = match subtracts_source {
                    true => (by.saturating_sub(max), by.saturating_sub(min)),
                    false => (min.saturating_sub(by), max.saturating_sub(by)),
                };
                let (low, high) = (low.max(min), high.min(max));
                let bound = |end: i128| Number::try_from(end).ok().map(Arg::number);
                let stored = Arg::Path(source.clone());
                let in_range = match (subtracts_source, amount.is_negative()) {
                    (true, _) => Test::Between(stored, bound(low)?, bound(high)?).folded(),
                    (false, true) => Test::Compare(stored, Comparator::Ge, bound(low)?),
                    (false, false) => Test::Compare(stored, Comparator::Le, bound(high)?),
                };
                let default_fits =
                    default.scaled(0).is_some_and(|default| (low..=high).contains(&default));
                if default_fits { absent_or(source, in_range) } else { in_range }
            }
        };
        let is_own = source.is(&self.path);
        if is_own && !subtracts_source && default == Number::ZERO {
            return Some((Clause::Add(Arg::number(amount)), guard));
        }
        let (default, amount) = (Arg::number(default), Arg::number(amount));
        let clause = Clause::Offset { source: source.clone(), default, amount, subtracts_source };
        Some((clause, if is_own { guard } else { reachable(source).and(guard) }))
    }
}

/// Tells whether several actions edit one set, which DynamoDB would refuse.
pub(crate) fn check_overlaps(actions: &[Action]) -> Result<bool> {
    // Each action takes at least four bytes of the expression.
    if actions.len() > super::MAX_EXPRESSION / 4 {
        return Err(Error::request("UpdateExpression is over DynamoDB's limit of 4,096 bytes"));
    }
    let mut shares_a_set = false;
    for (position, action) in actions.iter().enumerate() {
        for earlier in
            actions[..position].iter().filter(|earlier| earlier.path.overlaps(&action.path))
        {
            if earlier.edits_one_set_with(action) {
                shares_a_set = true;
                continue;
            }
            let message =
                "two actions of the update overlap: one path is the other, or lies inside it";
            return Err(action.path.blame(Error::request(message)));
        }
    }
    Ok(shares_a_set)
}
