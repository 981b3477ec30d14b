//! One lane: a partition's key condition, and the tests that make it exact.

use std::cmp::Ordering;
use std::ops::Bound;

use smallvec::SmallVec;

use super::select::Selection;
use crate::entity::{EntityMeta, IndexMeta, SetMember};
use crate::error::{Error, Result};
use crate::expr::{Arg, Comparator, RawPath, Test};
use crate::key::{
    Input, KeyAttribute, KeyForm, KeyValue, Parts, SortRange, SortTest, Span, Template, prefix_span,
};
use crate::value::{Class, Literal, Scalar, TimeStyle};
use crate::wire::Body;

pub(super) struct Lane {
    /// What each page asks for. `None` if nothing can match.
    pub(super) body: Option<Body>,
    pub(super) key_test: Test,
    pub(super) range: Option<SortRange>,
    /// The sort templates of the entity's other access patterns on this index.
    pub(super) siblings: Vec<&'static Template>,
    /// A range of times that the key's text cannot decide.
    pub(super) coarse: Option<Box<(&'static Input, SortTest<Scalar<'static>>)>>,
    /// The values of each partition key that others could give too.
    pub(super) doubtful: Vec<(&'static KeyAttribute, Parts)>,
}

pub(super) fn key_attributes(
    entity: &'static EntityMeta,
    index: Option<&'static IndexMeta>,
) -> (&'static [&'static KeyAttribute], &'static [&'static KeyAttribute]) {
    index.map_or((std::slice::from_ref(&entity.partition), entity.sort.as_slice()), |index| {
        (index.partition, index.sort)
    })
}

impl Lane {
    pub(super) fn new() -> Self {
        Self {
            body: None,
            key_test: Test::TRUE,
            range: None,
            siblings: Vec::new(),
            coarse: None,
            doubtful: Vec::new(),
        }
    }

    /// The sources that decide whether an item matches, beside its keys.
    pub(super) fn tested_sources(&self) -> u64 {
        let coarse = self.coarse.as_deref().map_or(0, |(input, _)| input.sources);
        self.doubtful.iter().fold(coarse, |sources, (key, _)| sources | key.sources)
    }

    /// `others` are the entities that are read, if not just `entity`.
    pub(super) fn select(
        entity: &'static EntityMeta,
        selection: &Selection,
        others: Option<&[SetMember]>,
    ) -> Result<Self> {
        let (partition, sort) = key_attributes(entity, selection.index);
        let (given, fixed) = selection.values.split_at(selection.partition_values);
        let mut named = SmallVec::<[&str; 4]>::new();
        let mut value_of = |name: &'static str| {
            let position = named.iter().position(|known| *known == name).unwrap_or_else(|| {
                named.push(name);
                named.len() - 1
            });
            given
                .get(position)
                .map(Scalar::borrowed)
                .ok_or_else(|| Error::request("the partition lacks a value"))
        };
        let plain = |key: &KeyAttribute, value: Scalar<'_>| {
            KeyValue::new(value).map_err(|e| e.in_field(key.name)).and_then(|v| key.checked(v))
        };
        let (mut lane, mut partition_value) = (Self::new(), None);
        for key in partition {
            let value = match key.template() {
                Some(_) => key.value_from(&mut |input| value_of(input.name))?,
                None => plain(key, value_of(key.name)?)?,
            };
            if let Some(template) = key.template().filter(|template| !template.escapes)
                && value.as_text().is_some_and(|text| template.is_ambiguous(text))
            {
                lane.doubtful.push((
                    key,
                    Parts::new(std::iter::once(*key), &mut |input| value_of(input.name))?,
                ));
            }
            partition_value = others.map(|_| value.clone());
            lane.key_test = lane.key_test.and(compare(key.name, Comparator::Eq, value));
        }
        let test = selection.test.as_deref();
        let sort_test = match (sort.first().and_then(|key| key.template()), others) {
            (_, Some(members)) if fixed.is_empty() && test.is_none() => match sort {
                [key] => member_span(members, (partition[0].name, partition_value), key.name),
                _ => Test::TRUE,
            },
            (Some(template), _) => {
                let range = SortRange::new(template, fixed, test, others.is_some())?;
                let slot = template.slots().nth(fixed.len()).filter(|slot| slot.is_coarse());
                lane.coarse =
                    slot.zip(test).map(|(slot, test)| Box::new((slot.input, test.clone())));
                let test = text_span(sort[0].name, range.span());
                // In the table, an entity's own shape already means all of its range.
                let is_whole =
                    selection.index.is_none() && fixed.is_empty() && selection.test.is_none();
                lane.range = (!is_whole).then_some(range);
                let is_sibling = |other: &&&IndexMeta| {
                    others.is_none()
                        && selection
                            .index
                            .is_some_and(|own| own.name == other.name && own.method != other.method)
                };
                lane.siblings = entity
                    .indexes
                    .iter()
                    .filter(is_sibling)
                    .filter_map(|other| other.sort.first()?.template())
                    .collect();
                test
            }
            (None, _) if fixed.len() + usize::from(test.is_some()) > sort.len() => {
                return Err(Error::request(
                    "the query has more sort conditions than the key has attributes",
                ));
            }
            (None, _) => {
                let equal = |(key, value): (&&KeyAttribute, &Scalar<'_>)| {
                    plain(key, value.clone()).map(|v| compare(key.name, Comparator::Eq, v))
                };
                let (mut fixed, mut test) = (fixed, test.cloned());
                if let (None, [earlier @ .., last]) = (&test, fixed)
                    && spelled_time(sort[earlier.len()]).is_some()
                {
                    let only = Bound::Included(last.clone());
                    (fixed, test) = (earlier, Some(SortTest::Within(only.clone(), only)));
                }
                let range = test.map(|test| match spelled_time(sort[fixed.len()]) {
                    Some((input, style)) => {
                        let wide = time_span(sort[fixed.len()].name, style, &test);
                        lane.coarse = Some(Box::new((input, test)));
                        wide
                    }
                    None => plain_range(sort[fixed.len()], &test),
                });
                Test::all(sort.iter().zip(fixed).map(equal).chain(range).map(Test::from))
            }
        };
        lane.key_test = lane.key_test.and(sort_test);
        Ok(lane)
    }
}

/// The span of sort keys that the members can occupy in one partition.
fn member_span(
    members: &[SetMember],
    (partition, value): (&'static str, Option<KeyValue>),
    sort: &'static str,
) -> Test {
    let mut templates = SmallVec::<[_; 8]>::new();
    for SetMember { entity, .. } in members {
        let keys = |name: &'static str| entity.all_keys().filter(move |key| key.name == name);
        let fits = |key: &'static KeyAttribute| {
            key.template()
                .zip(value.as_ref().and_then(KeyValue::as_text))
                .is_none_or(|(template, value)| template.contents(value).is_some())
        };
        if keys(partition).next().is_some() && !keys(partition).any(fits) {
            continue;
        }
        if entity.is_untyped() || entity.record.models(sort) {
            return Test::TRUE;
        }
        templates.extend(keys(sort).filter_map(KeyAttribute::template));
    }
    if templates.is_empty() {
        Test::Always(false)
    } else {
        text_span(sort, prefix_span(&templates))
    }
}

fn compare(name: &'static str, comparator: Comparator, value: KeyValue) -> Test {
    Test::Compare(Arg::Path(RawPath::named(name)), comparator, Arg::literal(value))
}

fn span(name: &'static str, low: Option<KeyValue>, high: Option<KeyValue>) -> Test {
    match (low, high) {
        (Some(low), Some(high)) => match low.cmp(&high) {
            Ordering::Less => Test::Between(
                Arg::Path(RawPath::named(name)),
                Arg::literal(low),
                Arg::literal(high),
            ),
            Ordering::Equal => compare(name, Comparator::Eq, low),
            Ordering::Greater => Test::Always(false),
        },
        (Some(low), None) => compare(name, Comparator::Ge, low),
        (None, Some(high)) => compare(name, Comparator::Le, high),
        (None, None) => Test::TRUE,
    }
}

fn text_span(name: &'static str, keys: Span<'_>) -> Test {
    let key = |text: String| KeyValue::S(text.into());
    match keys {
        Span::Prefix("") => Test::TRUE,
        Span::Prefix(prefix) => {
            Test::BeginsWith(Arg::Path(RawPath::named(name)), Literal::Text(prefix.into()))
        }
        Span::Between(low, high) => span(name, low.map(key), high.map(key)),
    }
}

/// A plain key that is a time with more than one spelling.
fn spelled_time(key: &KeyAttribute) -> Option<(&'static Input, TimeStyle)> {
    let KeyForm::Plain(input) = key.form else { return None };
    let Class::Time(style) = input.form.class else { return None };
    (style != TimeStyle::Date).then_some((input, style))
}

/// The keys that can spell a time in the range, at any precision.
fn time_span(name: &'static str, style: TimeStyle, test: &SortTest<Scalar<'_>>) -> Result<Test> {
    let SortTest::Within(low, high) = test else { return Ok(Test::TRUE) };
    let end = |bound: &Bound<Scalar<'_>>, side: usize| match bound {
        Bound::Included(Scalar::Time(time, _)) | Bound::Excluded(Scalar::Time(time, _)) => time
            .texts_around(style)
            .map(|ends| Some(KeyValue::S(ends[side].as_str().into())).filter(|end| end.len() > 0)),
        _ => Ok(None),
    };
    Ok(span(name, end(low, 0)?, end(high, 1)?))
}

/// DynamoDB refuses an empty key value, which is below every stored one.
fn plain_range(key: &'static KeyAttribute, test: &SortTest<Scalar<'_>>) -> Result<Test> {
    let value = |scalar: &Scalar<'_>| match KeyValue::new(scalar.clone())
        .map_err(|error| error.in_field(key.name))?
    {
        value if value.len() == 0 => Ok(None),
        value => key.checked(value).map(Some),
    };
    let (never, name) = (Test::Always(false), key.name);
    Ok(match test {
        SortTest::BeginsWith(prefix) => value(prefix)?.map_or(Test::TRUE, |prefix| {
            Test::BeginsWith(Arg::Path(RawPath::named(name)), prefix.into())
        }),
        SortTest::Within(Bound::Excluded(low), _) => {
            value(low)?.map_or(Test::TRUE, |low| compare(name, Comparator::Gt, low))
        }
        SortTest::Within(_, Bound::Excluded(high)) => {
            value(high)?.map_or(never, |high| compare(name, Comparator::Lt, high))
        }
        SortTest::Within(low, high) => {
            let end = |bound: &Bound<Scalar<'_>>| {
                if let Bound::Included(end) = bound { value(end).map(Some) } else { Ok(None) }
            };
            match (end(low)?.flatten(), end(high)?) {
                (_, Some(None)) => never,
                (low, high) => span(name, low, high.flatten()),
            }
        }
    })
}
