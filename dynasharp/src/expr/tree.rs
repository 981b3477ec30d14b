//! The condition tree, with DynamoDB's own meaning. Its constructors fold what is constant.

use std::sync::Arc;

use super::path::descend;
use super::spelling::ByValue;
use super::{RawPath, Step};
use crate::error::{Error, Result};
use crate::value::{AttributeType, Attributes, Literal, Number, Value};

pub(super) const MAX_IN_OPERANDS: usize = 100;

#[derive(Clone)]
pub enum Arg {
    Path(RawPath),
    Size(Box<RawPath>),
    Literal(Literal),
    /// What a missing attribute is.
    Absent,
}

impl Arg {
    #[inline]
    pub(crate) fn literal(value: impl Into<Literal>) -> Self {
        Self::Literal(value.into())
    }

    #[inline]
    pub(crate) fn number(number: Number) -> Self {
        Self::Literal(Literal::Number(number))
    }

    #[inline]
    pub(crate) fn path(&self) -> Option<&RawPath> {
        match self {
            Self::Path(path) => Some(path),
            Self::Size(path) => Some(path),
            _ => None,
        }
    }

    /// A literal that DynamoDB refuses to order, where we answer false.
    fn has_no_order(&self) -> bool {
        matches!(self, Self::Literal(Literal::Other(value)) if !value.is_b())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comparator {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone)]
pub(crate) enum Test {
    Always(bool),
    Compare(Arg, Comparator, Arg),
    Between(Arg, Arg, Arg),
    In(Arg, Vec<Value>),
    BeginsWith(Arg, Literal),
    Contains(Arg, Literal),
    Exists(Arg, bool),
    Is(Arg, AttributeType),
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    /// A test that DynamoDB cannot decide for every spelling.
    ByValue(Arc<ByValue>),
    /// An operand could not be encoded. Sending reports it.
    Invalid(Error),
}

impl From<Result<Test>> for Test {
    fn from(test: Result<Test>) -> Self {
        test.unwrap_or_else(Self::Invalid)
    }
}

impl Test {
    pub(crate) const TRUE: Self = Self::Always(true);

    pub(crate) fn exists(path: RawPath) -> Self {
        Self::Exists(Arg::Path(path), true)
    }

    pub(crate) fn not_exists(path: RawPath) -> Self {
        Self::Exists(Arg::Path(path), false)
    }

    pub(crate) fn is(path: RawPath, tag: AttributeType) -> Self {
        Self::Is(Arg::Path(path), tag)
    }

    /// The attribute is still `value`, or still absent.
    pub(crate) fn unchanged(name: &str, value: Option<&Value>) -> Self {
        let path = RawPath::untyped(name);
        match value {
            Some(value) => {
                Self::Compare(Arg::Path(path), Comparator::Eq, Arg::literal(value.clone()))
            }
            None => Self::not_exists(path),
        }
    }

    /// A list as long as DynamoDB's longest is kept sorted, to be searched here.
    pub(crate) fn among(arg: Arg, mut values: Vec<Value>) -> Self {
        if values.len() >= MAX_IN_OPERANDS {
            values.sort_by_cached_key(crate::value::dynamic::identity);
        }
        Self::In(arg, values)
    }

    pub(super) fn args(&self) -> [Option<&Arg>; 2] {
        match self {
            Self::Compare(a, _, b) => [Some(a), Some(b)],
            Self::Between(a, ..)
            | Self::In(a, _)
            | Self::BeginsWith(a, _)
            | Self::Contains(a, _)
            | Self::Exists(a, _)
            | Self::Is(a, _) => [Some(a), None],
            _ => [None, None],
        }
    }

    /// Folds a single test that needs no item, or that DynamoDB would refuse instead of answering.
    pub(crate) fn folded(self) -> Self {
        use Comparator::*;
        let [a, b] = self.args();
        let is_absent = |arg: Option<&Arg>| matches!(arg, Some(Arg::Absent));
        if is_absent(a) || is_absent(b) || a.and_then(Arg::path).or(b.and_then(Arg::path)).is_none()
        {
            return Self::Always(self.holds(&Attributes::new()));
        }
        match self {
            Self::Compare(a, Lt | Le | Gt | Ge, b) if a.has_no_order() || b.has_no_order() => {
                Self::Always(false)
            }
            Self::Compare(Arg::Path(a), comparator, Arg::Path(b)) if a.is(&b) => match comparator {
                Eq | Le | Ge => Self::exists(a),
                Ne => Self::not_exists(a),
                Lt | Gt => Self::Always(false),
            },
            Self::Between(_, low, high)
                if !Self::Compare(low.clone(), Le, high.clone()).holds(&Attributes::new()) =>
            {
                Self::Always(false)
            }
            Self::In(arg, values) if values.is_empty() || values.len() > MAX_IN_OPERANDS => {
                Self::any(
                    values
                        .chunks(MAX_IN_OPERANDS)
                        .map(|chunk| Self::In(arg.clone(), chunk.to_vec())),
                )
            }
            Self::BeginsWith(arg, prefix) => match prefix.attribute_type() {
                Some(tag @ (AttributeType::S | AttributeType::B)) if prefix.size() == 0 => {
                    Self::Is(arg, tag)
                }
                Some(AttributeType::S | AttributeType::B) => Self::BeginsWith(arg, prefix),
                _ => Self::Always(false),
            },
            test => test,
        }
    }

    /// `and` if `neutral` is true, else `or`. An invalid operand is never folded away.
    #[inline(always)]
    fn join(self, other: Self, neutral: bool) -> Self {
        match (&self, &other) {
            (Self::Invalid(_), _) => self,
            (_, Self::Invalid(_)) => other,
            (Self::Always(constant), _) => {
                if *constant == neutral {
                    other
                } else {
                    self
                }
            }
            (_, Self::Always(constant)) => {
                if *constant == neutral {
                    self
                } else {
                    other
                }
            }
            _ => self.beside(other, neutral),
        }
    }

    /// Joins two tests that are not constant, into one flat list.
    fn beside(self, other: Self, neutral: bool) -> Self {
        let mut tests = match (self, neutral) {
            (Self::All(tests), true) | (Self::Any(tests), false) => tests,
            (first, _) => {
                let mut tests = Vec::with_capacity(4);
                tests.push(first);
                tests
            }
        };
        match (other, neutral) {
            (Self::All(mut more), true) | (Self::Any(mut more), false) => {
                // Adding to the front of a long list again and again would take quadratic time.
                if more.len() > tests.len().max(MAX_IN_OPERANDS) {
                    std::mem::swap(&mut tests, &mut more);
                }
                tests.extend(more)
            }
            (last, _) => tests.push(last),
        }
        if neutral { Self::All(tests) } else { Self::Any(tests) }
    }

    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        self.join(other, true)
    }

    #[inline]
    pub(crate) fn or(self, other: Self) -> Self {
        self.join(other, false)
    }

    pub(crate) fn all(tests: impl IntoIterator<Item = Self>) -> Self {
        tests.into_iter().fold(Self::TRUE, Self::and)
    }

    pub(crate) fn any(tests: impl IntoIterator<Item = Self>) -> Self {
        tests.into_iter().fold(Self::Always(false), Self::or)
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Always(constant) => Self::Always(!constant),
            Self::Exists(arg, exists) => Self::Exists(arg, !exists),
            Self::Not(test) => *test,
            Self::Invalid(_) => self,
            test => Self::Not(Box::new(test)),
        }
    }

    #[inline]
    pub(crate) fn constant(&self) -> Option<bool> {
        if let Self::Always(constant) = self { Some(*constant) } else { None }
    }

    /// `then` where `self` holds, and `otherwise` elsewhere.
    pub(crate) fn branch(self, then: Self, otherwise: Self) -> Self {
        match (then.constant(), otherwise.constant()) {
            (Some(true), _) => self.or(otherwise),
            (Some(false), _) => self.negated().and(otherwise),
            (_, Some(true)) => self.negated().or(then),
            (_, Some(false)) => self.and(then),
            _ => self.clone().and(then).or(self.negated().and(otherwise)),
        }
    }

    /// Whether both ask for one type, presence or value at one path, as the guards of two rules may.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Is(Arg::Path(a), x), Self::Is(Arg::Path(b), y)) => x == y && a.is(b),
            (Self::Exists(Arg::Path(a), x), Self::Exists(Arg::Path(b), y)) => x == y && a.is(b),
            (
                Self::Compare(Arg::Path(a), Comparator::Eq, Arg::Literal(x)),
                Self::Compare(Arg::Path(b), Comparator::Eq, Arg::Literal(y)),
            ) => a.is(b) && crate::value::dynamic::equal(&x.value(), &y.value()),
            _ => false,
        }
    }

    /// The operators and functions, of which DynamoDB allows 300 in an expression.
    pub(crate) fn operators(&self) -> usize {
        match self {
            Self::All(tests) | Self::Any(tests) => {
                tests.iter().map(Self::operators).sum::<usize>() + tests.len() - 1
            }
            Self::Not(test) => 1 + test.operators(),
            Self::ByValue(test) => test.spelled.operators(),
            _ => {
                1 + self.args().into_iter().filter(|arg| matches!(arg, Some(Arg::Size(_)))).count()
            }
        }
    }

    /// The tests that are joined by `and` at the top.
    pub(crate) fn conjuncts(&self) -> &[Self] {
        match self {
            Self::All(tests) => tests,
            Self::Always(true) => &[],
            test => std::slice::from_ref(test),
        }
    }

    /// Visits the name of each top-level attribute that the test looks at.
    pub(crate) fn each_attribute<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        match self {
            Self::All(tests) | Self::Any(tests) => {
                tests.iter().for_each(|test| test.each_attribute(visit))
            }
            Self::Not(test) => test.each_attribute(visit),
            Self::ByValue(test) => test.each_attribute(visit),
            _ => self
                .args()
                .into_iter()
                .flatten()
                .filter_map(Arg::path)
                .for_each(|path| visit(path.attribute())),
        }
    }

    /// `test` on the value that a read of `path` would give: under an alias if need be and, with
    /// `defaults`, as the field's default where it is missing.
    pub(crate) fn reading(path: RawPath, defaults: bool, test: impl Fn(Arg) -> Self) -> Self {
        if let Err(error) = path.check() {
            return Self::Invalid(error);
        }
        if path
            .steps()
            .all(|step| step.aliases().is_empty() && (!defaults || step.missing().is_none()))
        {
            return test(Arg::Path(path));
        }
        let steps: Vec<Step> = path.steps().cloned().collect();
        Self::reading_below(None, &steps, defaults, &test)
    }

    pub(super) fn reading_below(
        parent: Option<RawPath>,
        steps: &[Step],
        defaults: bool,
        test: &dyn Fn(Arg) -> Self,
    ) -> Self {
        let Some((step, rest)) = steps.split_first() else {
            return test(parent.map_or(Arg::Absent, Arg::Path));
        };
        let fallback = step.missing().filter(|_| defaults).and_then(|default| {
            let wanted = test(descend(default, rest).map_or(Arg::Absent, Arg::literal));
            // What DynamoDB answers by itself for a missing and for a NULL attribute.
            let null = if rest.is_empty() { Arg::literal(Value::Null(true)) } else { Arg::Absent };
            let agrees =
                |arg| wanted.constant().is_some() && test(arg).constant() == wanted.constant();
            (!agrees(Arg::Absent) || !agrees(null)).then_some(wanted)
        });
        let under = |name: Step, is_last_resort: bool| {
            let path = RawPath::below(parent.as_ref(), name);
            let stored = Self::reading_below(Some(path.clone()), rest, defaults, test);
            let Some(fallback) = &fallback else { return stored };
            let mut empty = Self::is(path.clone(), AttributeType::Null);
            if is_last_resort && !step.is_element() {
                let in_a_map =
                    parent.clone().map_or(Self::TRUE, |parent| Self::is(parent, AttributeType::M));
                empty = Self::not_exists(path).and(in_a_map).or(empty);
            }
            empty.branch(fallback.clone(), stored)
        };
        let mut names: Vec<Step> = std::iter::once(step.clone())
            .chain(step.aliases().iter().map(|alias| Step::name(alias)))
            .collect();
        let last = names.pop().map_or(Self::TRUE, |name| under(name, true));
        names.into_iter().rfold(last, |otherwise, name| {
            Self::exists(RawPath::below(parent.as_ref(), name.clone()))
                .branch(under(name, false), otherwise)
        })
    }
}
