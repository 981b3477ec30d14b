//! Works out actions here, for when keys depend on the result or the stored form does not fit.

use std::collections::HashSet;

use super::action::default_number;
use super::{Action, Change, RawPath, Step, Term};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{AttributeType, Attributes, Number, Shape, Value, dynamic};

/// Applies `actions` to `after`. As in DynamoDB, operands and list indexes refer to `before`.
pub(crate) fn apply(
    actions: &[&Action],
    before: &Attributes,
    after: &mut Attributes,
) -> Result<()> {
    let takes_element = |action: &Action| {
        matches!((&action.change, action.path.last()), (Change::Remove, Step::Index(..)))
    };
    let (mut removals, others): (Vec<&Action>, Vec<&Action>) =
        actions.iter().partition(|action| takes_element(action));
    removals.sort_by(|a, b| b.path.steps().map(Step::place).cmp(a.path.steps().map(Step::place)));
    for action in others.into_iter().chain(removals) {
        let path = &action.path;
        // Only other edits of the same set can have touched its path.
        let is_set_edit = matches!(action.change, Change::Insert(_) | Change::Delete(..));
        let value = outcome(action, if is_set_edit { after } else { before })
            .map_err(|error| path.blame(error))?;
        let omits = |value: &Value| match path.last() {
            Step::Field(field) => field.form.omissible && value.is_null(),
            step => {
                step.is_untyped() && value.is_null() && matches!(action.change, Change::Delete(..))
            }
        };
        store(after, &path.root, path.rest(), value.filter(|value| !omits(value)))
            .map_err(|error| path.blame(error))?;
    }
    Ok(())
}

fn mismatch(expected: &str, found: &Value) -> Error {
    let found = AttributeType::of(found).map_or("another type", AttributeType::as_str);
    Error::decode(format!("expected {expected}, found {found}"))
}

fn no_parent() -> Error {
    let message =
        "the path leads through `None`, a missing entry or the end of a list; set the parent whole";
    Error::new(ErrorKind::MissingParent, message)
}

fn number_at(path: &RawPath, item: &Attributes) -> Result<Number> {
    match path.read(item).filter(|value| !value.is_null()) {
        Some(value) => dynamic::number(&value).ok_or_else(|| mismatch("N", &value)),
        None => Ok(default_number(path)),
    }
}

fn term(term: &Term, item: &Attributes) -> Result<Number> {
    match term {
        Term::Field(source) => number_at(source, item),
        Term::Number(number) => Ok(*number),
    }
}

impl Action {
    /// Whether it is a sum whose exact result on this item has more digits than DynamoDB holds.
    pub(crate) fn overflows(&self, item: &Attributes) -> bool {
        let Change::Sum { left, subtracts, right, .. } = &self.change else { return false };
        let terms = term(left, item).ok().zip(term(right, item).ok());
        terms.is_some_and(|(left, right)| {
            left.checked_add(if *subtracts { -right } else { right }).is_none()
        })
    }
}

/// The value at the action's path afterwards.
fn outcome(action: &Action, before: &Attributes) -> Result<Option<Value>> {
    let path = &action.path;
    let current = || path.read(before).filter(|value| !value.is_null());
    let members = || match current() {
        None => Ok(Vec::new()),
        Some(held @ (Value::L(_) | Value::Ss(_) | Value::Ns(_) | Value::Bs(_))) => {
            Ok(dynamic::members(&held).into_owned())
        }
        Some(other) => Err(mismatch("a list or set", &other)),
    };
    Ok(Some(match &action.change {
        Change::Set(value) => value.value().into_owned(),
        Change::Remove => return Ok(None),
        Change::SetIfAbsent(value) | Change::Fill(value) => {
            let is_present = path.find(before).is_some_and(|held| !held.is_null());
            current().filter(|_| is_present).unwrap_or_else(|| value.value().into_owned())
        }
        Change::Copy(source) => source.read(before).ok_or_else(no_parent)?,
        Change::Splice { elements, in_front } => {
            let (held, elements) = (members()?, elements.clone());
            Value::L(if *in_front { [elements, held] } else { [held, elements] }.concat())
        }
        Change::Insert(added) => {
            dynamic::set_of(&[members()?, dynamic::members(&added.value()).into_owned()].concat())?
        }
        Change::Delete(taken, member) => {
            let listed = dynamic::members(&taken.value()).into_owned();
            let taken: HashSet<_> = listed.iter().map(dynamic::identity).collect();
            let mut kept = members()?;
            kept.retain(|held| {
                let ours = member.map(|member| (member.ours(held), (member.shape)()));
                match ours {
                    Some((ours, shape @ Shape::Converted { .. })) => {
                        !listed.iter().any(|taken| shape.same(&ours, taken))
                    }
                    _ => !taken
                        .contains(&dynamic::identity(ours.as_ref().map_or(held, |(ours, _)| ours))),
                }
            });
            if kept.is_empty() && path.last().is_element() && path.read(before).is_none() {
                return Ok(None);
            }
            dynamic::set_of(&kept)?
        }
        Change::Sum { left, subtracts, right, add, .. } => {
            let term = |own| term(own, before);
            let right = if *subtracts { -term(right)? } else { term(right)? };
            let sum = add(term(left)?, right);
            let out_of_range =
                || Error::new(ErrorKind::OutOfRange, "the result would not fit the field's type");
            Value::N(sum.ok_or_else(out_of_range)?.to_string())
        }
    }))
}

/// Puts `value` at a path below `map`, moving what is stored under an alias to its own name.
fn store(map: &mut Attributes, step: &Step, rest: &[Step], value: Option<Value>) -> Result<()> {
    let name = step.place().map_err(|_| no_parent())?;
    let spellings: Vec<_> = step.names_in(map).cloned().collect();
    let held =
        spellings.iter().filter_map(|spelling| map.remove(spelling)).reduce(|first, _| first);
    if let Some(value) = replaced(held, step, rest, value)? {
        map.insert(name.to_owned(), value);
    }
    Ok(())
}

/// What a place that `held` something holds once `value` is put at `rest` below it.
fn replaced(
    held: Option<Value>,
    step: &Step,
    rest: &[Step],
    value: Option<Value>,
) -> Result<Option<Value>> {
    let Some((next, rest)) = rest.split_first() else {
        return Ok(value);
    };
    if held.is_none() && value.is_none() && step.is_element() {
        return Ok(None);
    }
    let made = || step.missing().or_else(|| step.is_untyped().then(|| Value::M(Attributes::new())));
    let mut parent = held.filter(|held| !held.is_null()).or_else(made).ok_or_else(no_parent)?;
    match (&mut parent, next.place()) {
        (Value::M(map), Ok(_)) => store(map, next, rest, value)?,
        (Value::L(list), Err(index)) if index < list.len() => {
            if let Some(element) = replaced(Some(list.remove(index)), next, rest, value)? {
                list.insert(index, element);
            }
        }
        (Value::L(_), Err(_)) if rest.is_empty() && value.is_none() => {}
        (Value::Null(_), _) | (Value::L(_) | Value::M(_), Err(_)) => return Err(no_parent()),
        (other, place) => return Err(mismatch(if place.is_ok() { "M" } else { "L" }, other)),
    }
    Ok(Some(parent))
}
