//! The SDK's untyped attribute value: its codec, and DynamoDB's equality, order and size.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use aws_sdk_dynamodb::primitives::Blob;

use super::codec::builtin;
use super::collections::decode_list;
use super::json::Reader;
use super::{
    AttributeType as Type, Attributes, Builtin, Codec, Decoder, Encoder, Form, MapWriter, Native,
    Number, Scalar, Spellings, Value, kind,
};
use crate::error::{Error, Result};

builtin!(Value);

impl Codec<Value> for Builtin {
    type Kind = kind::Dynamic;
    const FORM: Form = Form { spellings: Spellings::One, ..Form::ANY };

    fn encode(value: &Value, out: &mut Encoder) -> Result<()> {
        match value {
            Value::L(list) => out.list(list.len(), |index, out| Self::encode(&list[index], out)),
            Value::M(entries) => out.map(entries.len(), |map| {
                sorted(entries)
                    .try_for_each(|(name, value)| map.entry(name, |out| Self::encode(value, out)))
            }),
            Value::Ss(_) | Value::Ns(_) | Value::Bs(_) => {
                let mut members = members(value).into_owned();
                members.sort_by_cached_key(identity);
                if members.is_empty() {
                    return Err(Error::value("DynamoDB cannot hold an empty set"));
                }
                let tag = Type::of(value).unwrap_or(Type::Ss);
                out.set(tag, false, members.iter().map(Self::to_scalar))
            }
            _ => Self::to_scalar(value)?.encode(out),
        }
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Value> {
        Ok(match input.peek()? {
            Type::S => Value::S(input.string()?.into_owned()),
            Type::N => Value::N(input.number()?.into_owned()),
            Type::B => Value::B(Blob::new(input.binary()?)),
            Type::Bool => Value::Bool(input.bool()?),
            Type::Null => input.skip().map(|()| Value::Null(true))?,
            Type::L => Value::L(decode_list::<_, Native>(input)?),
            Type::M => Value::M(decode_entries(input)?),
            Type::Ss => Value::Ss(decode_list::<_, Native>(input)?),
            Type::Bs => Value::Bs(decode_list::<_, Native>(input)?),
            Type::Ns => {
                let numbers = decode_list::<Number, Native>(input)?;
                Value::Ns(numbers.iter().map(Number::to_string).collect())
            }
        })
    }

    fn to_scalar(value: &Value) -> Result<Scalar<'_>> {
        Ok(match value {
            Value::S(text) => Scalar::Text(text.into()),
            Value::N(text) => Scalar::Decimal(text.parse()?),
            Value::B(blob) => Scalar::Bytes(blob.as_ref().into()),
            Value::Bool(flag) => Scalar::Bool(*flag),
            Value::Null(_) => Scalar::Absent,
            _ => return Err(Error::value("the value is not text, a number or bytes")),
        })
    }
}

pub(crate) fn decode_entries(input: &mut Decoder<'_>) -> Result<Attributes> {
    let mut entries = input.entries()?;
    let mut map = Attributes::with_capacity(entries.len_hint());
    while let Some(name) = input.next_entry(&mut entries)? {
        map.insert(name.into_owned(), Builtin::decode(input).map_err(Error::in_entry)?);
    }
    Ok(map)
}

/// Reads the item at `json`, and moves past it.
pub(crate) fn read_item(json: &mut Reader<'_>) -> Result<Attributes> {
    let mut input = Decoder::json_item(*json);
    let item = decode_entries(&mut input)?;
    *json = input.position();
    Ok(item)
}

/// Entries in name order, so that equal maps give equal requests.
pub(crate) fn sorted<V>(map: &HashMap<String, V>) -> impl ExactSizeIterator<Item = (&String, &V)> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|(name, _)| *name);
    entries.into_iter()
}

/// Writes top-level attributes.
pub(crate) fn write_attributes(item: &Attributes, map: &mut MapWriter<'_>) -> Result<()> {
    sorted(item).try_for_each(|(name, value)| match name.len() {
        1..=255 => map.attribute(name, |out| Builtin::encode(value, out)),
        _ => map.entry(name, |out| Builtin::encode(value, out)),
    })
}

/// Appends an item's DynamoDB JSON to `out`.
pub(crate) fn write_item(item: &Attributes, out: &mut Vec<u8>) -> Result<()> {
    Encoder::to_json_item(out, |map| write_attributes(item, map))
}

pub(crate) fn number(value: &Value) -> Option<Number> {
    value.as_n().ok()?.parse().ok()
}

/// Visits the numbers at every depth.
pub(super) fn each_number(value: &Value, visit: &mut dyn FnMut(Number)) {
    match value {
        Value::M(map) => map.values().for_each(|value| each_number(value, visit)),
        Value::L(_) | Value::Ns(_) => {
            members(value).iter().for_each(|value| each_number(value, visit))
        }
        _ => number(value).into_iter().for_each(visit),
    }
}

/// The members of a set or the elements of a list.
pub(crate) fn members(value: &Value) -> Cow<'_, [Value]> {
    match value {
        Value::L(list) => list.into(),
        Value::Ss(set) => set.iter().cloned().map(Value::S).collect(),
        Value::Ns(set) => set.iter().cloned().map(Value::N).collect(),
        Value::Bs(set) => set.iter().cloned().map(Value::B).collect(),
        _ => Cow::Borrowed(&[]),
    }
}

/// A set of `members`, which must have one scalar type, or NULL if there are none.
pub(crate) fn set_of(members: &[Value]) -> Result<Value> {
    let Some(first) = members.first() else {
        return Ok(Value::Null(true));
    };
    let tag = (Type::of(first).and_then(Type::set))
        .filter(|_| members.iter().all(|member| Type::of(member) == Type::of(first)))
        .ok_or_else(|| Error::value("a set's members must be all text, numbers or bytes"))?;
    Encoder::to_value(1, |out| out.set(tag, false, members.iter().map(Builtin::to_scalar)))
}

/// A scalar in a form that hashes by value.
pub(crate) fn identity(member: &Value) -> Option<(Type, String)> {
    Some((Type::of(member)?, Builtin::to_scalar(member).ok()?.into_text().ok()?.into_owned()))
}

/// DynamoDB's equality: numbers by value, sets in any order.
pub(crate) fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::N(x), Value::N(y)) => x == y || compare(a, b) == Some(Ordering::Equal),
        (Value::L(a), Value::L(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::M(a), Value::M(b)) => equal_items(a, b),
        (Value::Ss(_), Value::Ss(_))
        | (Value::Ns(_), Value::Ns(_))
        | (Value::Bs(_), Value::Bs(_)) => {
            let hashed = |set| members(set).iter().map(identity).collect::<HashSet<_>>();
            hashed(a) == hashed(b)
        }
        _ => a == b,
    }
}

pub(crate) fn equal_items(a: &Attributes, b: &Attributes) -> bool {
    a.len() == b.len() && a.iter().all(|(name, a)| equal_or_absent(Some(a), b.get(name)))
}

pub(crate) fn equal_or_absent(a: Option<&Value>, b: Option<&Value>) -> bool {
    a.zip(b).map_or(a.is_none() && b.is_none(), |(a, b)| equal(a, b))
}

/// DynamoDB's order, which exists only within S, N or B.
pub(crate) fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::S(a), Value::S(b)) => Some(a.cmp(b)),
        (Value::B(a), Value::B(b)) => Some(a.as_ref().cmp(b.as_ref())),
        _ => Some(number(a)?.cmp(&number(b)?)),
    }
}

/// The bytes that DynamoDB counts for a value.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::S(text) => text.len(),
        Value::N(_) => number(value).map_or(1, Number::stored_size),
        Value::B(blob) => blob.as_ref().len(),
        Value::L(list) => 3 + list.len() + list.iter().map(size).sum::<usize>(),
        Value::M(map) => 3 + map.len() + item_size(map),
        Value::Ss(_) | Value::Ns(_) | Value::Bs(_) => members(value).iter().map(size).sum(),
        _ => 1,
    }
}

pub(crate) fn item_size(item: &Attributes) -> usize {
    item.iter().map(|(name, value)| name.len() + size(value)).sum()
}
