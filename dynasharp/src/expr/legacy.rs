//! `Expected`, `QueryFilter` and `ScanFilter` maps, as conditions for any command.
//!
//! DynamoDB refuses these maps beside an update expression. Translated, they work with every
//! verb, and keep their meaning for missing attributes and for values of other types.
//!
//! ```
//! use dynasharp::{Item, legacy};
//!
//! let condition = legacy::from_json::<Item>(r#"{
//!     "stock": {"ComparisonOperator": "GT", "AttributeValueList": [{"N": "0"}]},
//!     "recalled": {"Exists": false}
//! }"#)?;
//! assert_eq!(condition.to_expression()?.text, "attribute_not_exists(#0) AND #1 > :0");
//! # Ok::<(), dynasharp::Error>(())
//! ```

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use aws_sdk_dynamodb::types::{self as sdk, ConditionalOperator, ExpectedAttributeValue};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Arg, Comparator, Condition, RawPath, Test};
use crate::error::{Error, ErrorKind, Result};
use crate::value::json::Reader;
use crate::value::{AttributeType, Builtin, Codec, Decoder, Encoder, Value, dynamic};

const MAX_JSON: usize = 4 * 1024 * 1024;

/// Translates an `Expected` map. With no operator, the entries are joined by AND.
///
/// # Errors
///
/// [`ErrorKind::InvalidRequest`], naming the attribute and the rule, where DynamoDB would refuse.
pub fn expected<E>(
    map: &HashMap<String, ExpectedAttributeValue, impl BuildHasher>,
    operator: Option<ConditionalOperator>,
) -> Result<Condition<E>> {
    let entry = |expected: &ExpectedAttributeValue| Entry {
        value: expected.value.clone(),
        exists: expected.exists,
        operator: expected
            .comparison_operator
            .as_ref()
            .map(|operator| operator.as_str().to_owned()),
        values: expected.attribute_value_list.clone(),
    };
    let entries = map.iter().map(|(name, expected)| (name.clone(), entry(expected)));
    translate(entries.collect(), operator.as_ref().map(ConditionalOperator::as_str))
}

/// Translates a `QueryFilter` or `ScanFilter` map.
///
/// # Errors
///
/// As for [`expected`].
pub fn filter<E>(
    map: &HashMap<String, sdk::Condition, impl BuildHasher>,
    operator: Option<ConditionalOperator>,
) -> Result<Condition<E>> {
    let entry = |condition: &sdk::Condition| Entry {
        value: None,
        exists: None,
        operator: Some(condition.comparison_operator.as_str().to_owned()),
        values: condition.attribute_value_list.clone(),
    };
    let entries = map.iter().map(|(name, condition)| (name.clone(), entry(condition)));
    translate(entries.collect(), operator.as_ref().map(ConditionalOperator::as_str))
}

/// Translates the JSON that the AWS CLI takes: the map itself, or a request that holds it as
/// `Expected`, `QueryFilter` or `ScanFilter`. `ConditionalOperator` may stand beside the map or
/// inside it. The limit is 4 MB.
///
/// # Errors
///
/// As for [`expected`], and with the line and column for malformed JSON.
pub fn from_json<E>(json: &str) -> Result<Condition<E>> {
    if json.len() > MAX_JSON {
        return Err(Error::request("a legacy condition's JSON is over the limit of 4 MB"));
    }
    let mut members = parse_members(json.trim_start_matches('\u{feff}'))?;
    let beside = take_operator(&mut members);
    // An attribute may be called `Expected` too, but then it holds an entry and not a map of them.
    let is_map = |raw: &RawValue| {
        parse_members(raw.get()).is_ok_and(|inner| {
            inner.is_empty()
                || inner.keys().any(|name| !ENTRY_MEMBERS.contains(&name.as_str()))
                || parse_entry(raw).is_err()
        })
    };
    let mut wrappers = ["Expected", "QueryFilter", "ScanFilter"]
        .iter()
        .filter_map(|name| members.get(*name).copied());
    match (wrappers.find(|raw| is_map(raw)), wrappers.any(is_map)) {
        (Some(_), true) => {
            return Err(Error::request("the request holds more than one legacy condition"));
        }
        (Some(map), false) => members = parse_members(map.get())?,
        (None, _) => {}
    }
    let operator = match (beside, take_operator(&mut members)) {
        (Some(beside), Some(inside)) if beside != inside => {
            return Err(Error::request(
                "`ConditionalOperator` is given twice, with different values",
            ));
        }
        (beside, inside) => beside.or(inside),
    };
    let entries = members.into_iter().map(|(name, raw)| match parse_entry(raw) {
        Ok(entry) => Ok((name, entry)),
        Err(error) => Err(error.with_kind(ErrorKind::InvalidRequest).in_field(&name)),
    });
    translate(entries.collect::<Result<_>>()?, operator.as_deref())
}

const ENTRY_MEMBERS: [&str; 4] = ["Value", "Exists", "ComparisonOperator", "AttributeValueList"];

#[derive(Default)]
struct Entry {
    value: Option<Value>,
    exists: Option<bool>,
    operator: Option<String>,
    values: Option<Vec<Value>>,
}

fn parse_members(json: &str) -> Result<BTreeMap<String, &RawValue>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let problem = if error.is_data() { "is not an object" } else { "is malformed" };
        Error::request(format!(
            "the legacy condition's JSON {problem} at line {line}, column {column}"
        ))
        .with_detail(error)
    })?;
    let mut count = 0;
    let counted = Reader::new(json).object(|_, json| {
        count += 1;
        json.skip()
    });
    counted.map_err(|error| error.with_kind(ErrorKind::InvalidRequest))?;
    if count > members.len() {
        return Err(Error::request(
            "the legacy condition names an attribute twice, and one entry would be lost",
        ));
    }
    Ok(members)
}

fn take_operator(members: &mut BTreeMap<String, &RawValue>) -> Option<String> {
    let text = members.get("ConditionalOperator").and_then(|raw| String::deserialize(*raw).ok());
    if text.is_some() {
        members.remove("ConditionalOperator");
    }
    text
}

fn parse_entry(raw: &RawValue) -> Result<Entry> {
    fn value(json: &mut Reader<'_>) -> Result<Value> {
        let mut input = Decoder::json_value(*json);
        let value = Builtin::decode(&mut input)?;
        *json = input.position();
        Ok(value)
    }
    let mut entry = Entry::default();
    let read = Reader::new(raw.get()).object(|member, json| {
        match member {
            "Value" => entry.value = Some(value(json)?),
            "Exists" => entry.exists = Some(json.bool()?),
            "ComparisonOperator" => entry.operator = Some(json.string()?.into_owned()),
            "AttributeValueList" => {
                let values = entry.values.insert(Vec::new());
                json.array(|json| value(json).map(|value| values.push(value)))?;
            }
            _ => {
                return Err(Error::request(format!(
                    "an entry takes only {}",
                    ENTRY_MEMBERS.join(", ")
                )));
            }
        }
        Ok(())
    });
    // The syntax was checked before, so what the reader calls damage is a value of the wrong kind.
    read.map(|()| entry).map_err(|error| match error.kind() {
        ErrorKind::Unavailable => Error::request(
            r#"an entry must look like {"ComparisonOperator": "EQ", "AttributeValueList": [{"N": "3"}]}, with numbers in quotes"#,
        ),
        _ => error,
    })
}

fn translate<E>(entries: BTreeMap<String, Entry>, operator: Option<&str>) -> Result<Condition<E>> {
    let tests = entries.into_iter().map(|(name, entry)| {
        let path = RawPath::untyped(&name);
        path.check()?;
        entry.test(path).map_err(|error| error.with_kind(ErrorKind::InvalidRequest).in_field(&name))
    });
    let tests: Vec<Test> = tests.collect::<Result<_>>()?;
    match operator {
        Some("OR") if !tests.is_empty() => Ok(Condition::new(Test::any(tests))),
        None | Some("AND" | "OR") => Ok(Condition::new(Test::all(tests))),
        Some(_) => Err(Error::request("`ConditionalOperator` must be AND or OR")),
    }
}

impl Entry {
    fn test(self, path: RawPath) -> Result<Test> {
        let refuse = |rule: &'static str| Err(Error::request(rule));
        match (self.value, self.exists, self.operator, self.values) {
            (None, None, Some(operator), values) => {
                comparison(path, &operator, values.unwrap_or_default())
            }
            (None, None, None, Some(_)) => {
                refuse("`AttributeValueList` needs a `ComparisonOperator`")
            }
            (_, _, Some(_), _) | (_, _, _, Some(_)) => refuse(
                "`Value` and `Exists` cannot be mixed with `ComparisonOperator` and `AttributeValueList`",
            ),
            (Some(_), Some(false), ..) => refuse("`Exists: false` takes no `Value`"),
            (Some(value), ..) => comparison(path, "EQ", vec![value]),
            (None, Some(false), ..) => Ok(Test::not_exists(path)),
            (None, ..) => refuse("a `Value` is needed unless `Exists` is false"),
        }
    }
}

fn comparison(path: RawPath, operator: &str, values: Vec<Value>) -> Result<Test> {
    use AttributeType::{B, N, S};
    let refuse = |rule: &str| Err(Error::request(format!("{operator} {rule}")));
    let (count, wanted, types): (_, _, &[AttributeType]) = match operator {
        "NULL" | "NOT_NULL" => (0..=0, "no values", &[]),
        "EQ" | "NE" => (1..=1, "one value", &[]),
        "LE" | "LT" | "GE" | "GT" | "CONTAINS" | "NOT_CONTAINS" => (1..=1, "one value", &[S, N, B]),
        "BEGINS_WITH" => (1..=1, "one value", &[S, B]),
        "BETWEEN" => (2..=2, "two values", &[S, N, B]),
        "IN" => (1..=usize::MAX, "one or more values", &[S, N, B]),
        _ => {
            return Err(Error::request(
                "`ComparisonOperator` must be NULL, NOT_NULL, EQ, NE, LE, LT, GE, GT, CONTAINS, NOT_CONTAINS, BEGINS_WITH, BETWEEN or IN",
            ));
        }
    };
    if !count.contains(&values.len()) {
        return refuse(&format!("takes {wanted}, and has {}", values.len()));
    }
    for value in &values {
        Encoder::to_value(1, |out| Builtin::encode(value, out))?;
        if let Some(found) =
            AttributeType::of(value).filter(|found| !types.is_empty() && !types.contains(found))
        {
            return refuse(&format!("cannot take a value of type {found}"));
        }
        if AttributeType::of(value) != AttributeType::of(&values[0]) {
            return refuse("takes values of one type");
        }
    }
    let arg = Arg::Path(path.clone());
    let literal = |at: usize| Arg::literal(values[at].clone());
    let first = || values[0].clone().into();
    let compare = |comparator| Test::Compare(arg.clone(), comparator, literal(0));
    Ok(match operator {
        "NULL" => Test::not_exists(path),
        "NOT_NULL" => Test::exists(path),
        "EQ" => compare(Comparator::Eq),
        "NE" => compare(Comparator::Ne),
        "LE" => compare(Comparator::Le),
        "LT" => compare(Comparator::Lt),
        "GE" => compare(Comparator::Ge),
        "GT" => compare(Comparator::Gt),
        "CONTAINS" => Test::Contains(arg, first()),
        "NOT_CONTAINS" => Test::exists(path).and(Test::Contains(arg, first()).negated()),
        "BEGINS_WITH" => Test::BeginsWith(arg, first()).folded(),
        "BETWEEN"
            if dynamic::compare(&values[0], &values[1]).is_some_and(|order| order.is_gt()) =>
        {
            return refuse("needs its lower end first");
        }
        "BETWEEN" => Test::Between(arg, literal(0), literal(1)),
        _ => Test::In(arg, values).folded(),
    })
}
