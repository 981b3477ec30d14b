//! What a condition can tell of a stored value's spelling.

use std::borrow::Cow;

use super::spelling::is_exact_member;
use super::{Arg, Comparator, RawPath, Step, Test};
use crate::value::{AttributeType, Class, Form, Literal, Number, Shape, Tagging, Value, dynamic};

/// Each part of a value narrows the test, so any number of them will do.
const MAX_PARTS: usize = 16;

fn compare(at: &RawPath, comparator: Comparator, value: impl Into<Literal>) -> Test {
    Test::Compare(Arg::Path(at.clone()), comparator, Arg::literal(value))
}

fn has_size(at: &RawPath, size: usize) -> Test {
    Test::Compare(
        Arg::Size(Box::new(at.clone())),
        Comparator::Eq,
        Arg::number(Number::from(size as u64)),
    )
}

/// Holds for each spelling but ours that could compare otherwise with the `operands`.
pub(super) fn foreign(form: &Form, at: &RawPath, operands: &[Cow<'_, Value>]) -> Test {
    let contains =
        |mark: &&'static str| Test::Contains(Arg::Path(at.clone()), Literal::Text((*mark).into()));
    let beside = |float: Number| match form.neighbours(float) {
        Some([below, above]) => {
            let sides = [(Comparator::Gt, below), (Comparator::Lt, above), (Comparator::Ne, float)];
            Test::all(sides.map(|(side, end)| compare(at, side, Literal::Number(end))))
        }
        // Nothing else reads as zero.
        None => Test::Always(float != Number::ZERO),
    };
    match (form.marks, form.class) {
        _ if form.has_one_spelling() => Test::Always(false),
        (Some(marks), _) => {
            let lacking = marks.has.iter().map(|mark| contains(mark).negated());
            let odd = Test::any(lacking.chain(marks.lacks.iter().map(contains)));
            Test::is(at.clone(), AttributeType::S).and(has_size(at, marks.len).negated().or(odd))
        }
        (_, Class::Float) if !operands.is_empty() => {
            Test::any(operands.iter().filter_map(|operand| dynamic::number(operand)).map(beside))
        }
        (_, Class::Bytes) => Test::is(at.clone(), AttributeType::L),
        _ => Test::exists(at.clone()),
    }
}

/// Holds for every spelling of `value`, and as far as can be told for no other value in ours.
pub(super) fn could_equal(shape: Shape, found: Arg, value: &Value) -> Test {
    let at = match found {
        Arg::Path(at) => at,
        Arg::Literal(default) => return Test::Always(shape.same(&default.value(), value)),
        _ => return Test::Always(false),
    };
    let is_not = |tag| Test::is(at.clone(), tag).negated();
    let below = |step: Step, shape: Shape, part: &Value| {
        Test::reading_below(Some(at.clone()), &[step], true, &|found| {
            could_equal(shape, found, part)
        })
    };
    let named =
        |name: &str, shape: Shape, part: &Value| below(Step::Name(name.into()), shape, part);
    let exact = compare(&at, Comparator::Eq, value.clone());
    // An empty collection may be stored as NULL.
    let is_empty = !value.is_s() && super::evaluate::size(value) == Some(0);
    let null = Test::is(at.clone(), AttributeType::Null).and(Test::Always(is_empty));
    null.or(match (shape.plain(), value) {
        (Shape::Leaf(form), _) => exact.or(foreign(&form, &at, &[Cow::Borrowed(value)])),
        (Shape::Set(_), Value::Null(_)) => exact.or(Test::is(at.clone(), AttributeType::L)),
        (Shape::Converted { .. }, _) => Test::TRUE,
        (_, Value::Null(_)) => exact,
        (Shape::Set(member), _) if member().plain().has_one_spelling() => {
            exact.or(Test::is(at.clone(), AttributeType::L))
        }
        (Shape::Set(member), _) if is_exact_member(member()) => {
            let holds = |part: &Value| {
                Test::any(
                    spellings(member(), part)
                        .into_iter()
                        .map(|part| Test::Contains(Arg::Path(at.clone()), part.into())),
                )
            };
            Test::all(dynamic::members(value).iter().take(MAX_PARTS / 4).map(holds))
        }
        (shape @ (Shape::List(_) | Shape::Tuple(_)), Value::L(list)) => {
            let element =
                |(index, part)| below(Step::Index(index, None), shape.of_element(index), part);
            let elements = Test::all(list.iter().enumerate().take(MAX_PARTS).map(element));
            has_size(&at, list.len()).and(is_not(AttributeType::L).or(elements))
        }
        (Shape::Map { keys, values, .. }, Value::M(map)) => {
            let told = if keys().plain().has_one_spelling() { MAX_PARTS } else { 0 };
            let entries =
                dynamic::sorted(map).take(told).map(|(name, part)| named(name, values(), part));
            has_size(&at, map.len()).and(Test::all(entries))
        }
        (Shape::Record(record), Value::M(map)) => {
            let field = |field: &'static crate::value::FieldMeta| {
                let part = map.get(field.name).cloned().or_else(field.missing)?;
                Some(below(Step::Field(field), (field.shape)(), &part))
            };
            Test::all(record.fields.iter().copied().take(MAX_PARTS).filter_map(field))
        }
        (Shape::Enum { tagging: Tagging::External, .. }, Value::S(_)) => {
            Test::In(Arg::Path(at.clone()), spellings(shape, value))
        }
        (Shape::Enum { variants, tagging, .. }, Value::M(map)) => {
            let could_be = |variant: &crate::value::VariantMeta| {
                let (names, shape) = (
                    [variant.name].into_iter().chain(variant.aliases.iter().copied()),
                    variant.payload.map(|payload| payload()),
                );
                let is_named = |tag: &str| {
                    map.get(tag)
                        .filter(|name| name.as_s().is_ok_and(|name| name == variant.name))?;
                    let names = names.clone().map(|name| Value::S(name.to_owned())).collect();
                    Some(Test::In(Arg::Path(at.clone().then(Step::Name(tag.into()))), names))
                };
                match tagging {
                    Tagging::External => Some(Test::any(
                        names
                            .clone()
                            .map(|name| Some(named(name, shape?, map.get(variant.name)?)))
                            .collect::<Option<Vec<_>>>()?,
                    )),
                    Tagging::Internal(tag) => {
                        Some(is_named(tag)?.and(shape.map_or(Test::TRUE, |shape| {
                            could_equal(shape, Arg::Path(at.clone()), value)
                        })))
                    }
                    Tagging::Adjacent(tag, _) => is_named(tag),
                    Tagging::Untagged => None,
                }
            };
            variants.iter().find_map(could_be).unwrap_or(Test::TRUE)
        }
        _ => Test::TRUE,
    })
}

/// Every spelling of a value that has few.
fn spellings(shape: Shape, ours: &Value) -> Vec<Value> {
    match (shape.plain(), ours) {
        (Shape::Leaf(form), _) => form.listed_spellings(ours.clone()),
        (Shape::Enum { variants, .. }, Value::S(name)) => {
            let aliases = variants
                .iter()
                .filter(|variant| variant.name == name)
                .flat_map(|variant| variant.aliases);
            std::iter::once(ours.clone())
                .chain(aliases.map(|alias| Value::S((*alias).to_owned())))
                .collect()
        }
        _ => vec![ours.clone()],
    }
}
