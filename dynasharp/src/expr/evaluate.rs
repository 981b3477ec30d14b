//! Decides a condition on an item at hand, as DynamoDB would.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::tree::MAX_IN_OPERANDS;
use super::{Arg, Comparator, RawPath, Test};
use crate::value::dynamic::{compare, identity, members};
use crate::value::{AttributeType, Attributes, Shape, Value};

/// What `size()` gives.
pub(super) fn size(value: &Value) -> Option<usize> {
    Some(match value {
        Value::S(text) => text.encode_utf16().count(),
        Value::B(blob) => blob.as_ref().len(),
        Value::M(map) => map.len(),
        Value::L(_) | Value::Ss(_) | Value::Ns(_) | Value::Bs(_) => members(value).len(),
        _ => return None,
    })
}

/// Where a test finds its values, and how it compares them.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a, 'v> {
    pub(super) at: &'a dyn Fn(&RawPath) -> Option<Cow<'v, Value>>,
    pub(super) shape: Shape,
}

impl Arg {
    fn value<'a, 'v: 'a>(&'a self, subject: Subject<'_, 'v>) -> Option<Cow<'a, Value>> {
        match self {
            Self::Path(path) => (subject.at)(path),
            Self::Size(path) => {
                let held = (subject.at)(path)?;
                let is_empty_set = held.is_null() && matches!(subject.shape, Shape::Set(_));
                Some(Cow::Owned(Value::N(size(&held).or(is_empty_set.then_some(0))?.to_string())))
            }
            Self::Literal(literal) => Some(literal.value()),
            Self::Absent => None,
        }
    }
}

fn has_identity(sorted: &[Value], wanted: &Option<(AttributeType, String)>) -> bool {
    let is_within = sorted
        .first()
        .zip(sorted.last())
        .is_some_and(|(first, last)| identity(first) <= *wanted && *wanted <= identity(last));
    is_within && sorted.binary_search_by(|value| identity(value).cmp(wanted)).is_ok()
}

impl Test {
    pub(crate) fn holds(&self, item: &Attributes) -> bool {
        self.holds_for(
            item,
            Subject { at: &|path| path.stored(item).map(Cow::Borrowed), shape: Shape::ANY },
        )
    }

    pub(super) fn holds_for(&self, item: &Attributes, subject: Subject<'_, '_>) -> bool {
        let on = |arg: &Arg, test: &dyn Fn(&Value) -> bool| {
            arg.value(subject).is_some_and(|value| test(&value))
        };
        let equal = |a: &Value, b: &Value| subject.shape.same(a, b);
        let order = |a: &Arg, b: &Arg, accepts: fn(Ordering) -> bool| {
            on(a, &|a| on(b, &|b| compare(a, b).is_some_and(accepts)))
        };
        match self {
            Self::Always(constant) => *constant,
            Self::Compare(a, comparator, b) => match comparator {
                Comparator::Eq => on(a, &|a| on(b, &|b| equal(a, b))),
                Comparator::Ne => !on(a, &|a| on(b, &|b| equal(a, b))),
                Comparator::Lt => order(a, b, Ordering::is_lt),
                Comparator::Le => order(a, b, Ordering::is_le),
                Comparator::Gt => order(a, b, Ordering::is_gt),
                Comparator::Ge => order(a, b, Ordering::is_ge),
            },
            Self::Between(arg, low, high) => {
                order(arg, low, Ordering::is_ge) && order(arg, high, Ordering::is_le)
            }
            Self::In(arg, values) => {
                let is_sorted = values.len() >= MAX_IN_OPERANDS
                    && matches!(subject.shape.plain(), Shape::Leaf(_));
                on(arg, &|value| match is_sorted.then(|| identity(value)).flatten() {
                    Some(wanted) => has_identity(values, &Some(wanted)),
                    None => values.iter().any(|other| equal(value, other)),
                })
            }
            Self::BeginsWith(arg, prefix) => on(arg, &|value| match (value, &*prefix.value()) {
                (Value::S(text), Value::S(prefix)) => text.starts_with(prefix),
                (Value::B(bytes), Value::B(prefix)) => bytes.as_ref().starts_with(prefix.as_ref()),
                _ => false,
            }),
            Self::Contains(arg, part) => on(arg, &|value| match (value, &*part.value()) {
                (Value::S(text), Value::S(part)) => text.contains(part),
                (Value::B(bytes), Value::B(part)) => {
                    let part = part.as_ref();
                    part.is_empty()
                        || bytes.as_ref().windows(part.len()).any(|window| window == part)
                }
                (_, part) => members(value)
                    .iter()
                    .any(|member| subject.shape.of_element(0).same(member, part)),
            }),
            Self::Exists(arg, exists) => arg.value(subject).is_some() == *exists,
            Self::Is(arg, tag) => on(arg, &|value| AttributeType::of(value) == Some(*tag)),
            Self::All(tests) => tests.iter().all(|test| test.holds_for(item, subject)),
            Self::Any(tests) => tests.iter().any(|test| test.holds_for(item, subject)),
            Self::Not(test) => !test.holds_for(item, subject),
            Self::ByValue(test) => test.holds(item),
            Self::Invalid(_) => false,
        }
    }
}
