//! Turns a read into requests, and into the tests that make their results exact.

use std::cmp::Ordering;
use std::ops::Bound;

use super::select::Selection;
use crate::entity::{EntityMeta, Envelope, IndexMeta, Loaded, SetMember, bits};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Arg, Comparator, RawPath, Renderer, Test};
use crate::key::{
    Format, Input, KeyAttribute, KeyValue, SortRange, SortTest, Template, prefix_span,
};
use crate::ops::Table;
use crate::ops::get::projected_names;
use crate::ops::request::Settings;
use crate::value::{Scalar, json};

/// All that a query or scan command has been told.
#[derive(Clone)]
pub(super) struct Options {
    pub(super) table: Table,
    pub(super) entity: &'static EntityMeta,
    pub(super) source: Result<Source>,
    pub(super) filter: Test,
    /// Whether other entities than the one that made the key condition are read.
    pub(super) is_open: bool,
    pub(super) descending: bool,
    pub(super) consistent: bool,
    pub(super) include_expired: bool,
    pub(super) trusts_key_shape: bool,
    pub(super) concurrency: usize,
    pub(super) max_requests: Option<usize>,
}

#[derive(Clone)]
pub(super) enum Source {
    Query(Vec<Selection>),
    Scan { index: Option<&'static IndexMeta>, segments: std::ops::Range<u32>, total: u32 },
}

pub(super) struct Lane {
    /// The request's members, each followed by a comma. `None` if nothing can match.
    pub(super) body: Option<Vec<u8>>,
    pub(super) key_test: Test,
    range: Option<SortRange>,
    /// The sort templates of the entity's other access patterns on this index.
    siblings: Vec<&'static Template>,
    /// A range that the key's coarse time format cannot decide.
    coarse: Option<(&'static Input, SortTest<Scalar<'static>>)>,
}

pub(super) struct Lanes {
    pub(super) table: Table,
    pub(super) settings: Settings,
    entity: &'static EntityMeta,
    pub(super) lanes: Vec<Lane>,
    pub(super) is_query: bool,
    pub(super) descending: bool,
    pub(super) include_expired: bool,
    pub(super) trusts_key_shape: bool,
    pub(super) concurrency: usize,
    /// The sort key that is read, then the other attributes of a position.
    pub(super) position_names: Vec<&'static str>,
    pub(super) sort_len: usize,
    /// The part of the filter that DynamoDB would refuse.
    pub(super) residual: Test,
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

fn text_span(name: &'static str, low: &Option<String>, high: &Option<String>) -> Test {
    let [low, high] = [low, high].map(|end| end.as_deref().map(|end| KeyValue::S(end.into())));
    span(name, low, high)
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

impl Options {
    fn index(&self) -> Result<Option<&'static IndexMeta>> {
        match self.source.as_ref().map_err(Clone::clone)? {
            Source::Scan { index, .. } => Ok(*index),
            Source::Query(selections) => {
                let index = selections.first().and_then(|selection| selection.index);
                let name = |index: Option<&IndexMeta>| index.map(|index| index.name);
                match selections.iter().all(|selection| name(selection.index) == name(index)) {
                    true => Ok(index),
                    false => {
                        Err(Error::request("the partitions of one query must be in one index"))
                    }
                }
            }
        }
    }

    /// With `counts`, the requests fetch only what decides whether an item matches.
    pub(super) fn lanes(
        self,
        members: &'static [SetMember],
        counts: bool,
        settings: Settings,
    ) -> Result<Lanes> {
        let entity = self.table.resolve(self.entity)?;
        let index = self.index()?;
        let (partition, sort) = key_attributes(entity, index);
        let source = self.source?;
        let is_query = matches!(source, Source::Query(_));
        let mut position_names: Vec<_> = sort.iter().chain(partition).map(|key| key.name).collect();

        let (mut filter, mut residual) = (Test::TRUE, Test::TRUE);
        for test in self.filter.into_conjuncts() {
            let mut names_key = false;
            test.each_attribute(&mut |name| names_key |= position_names.contains(&name));
            if (is_query && names_key) || is_too_long(&test)? {
                residual = residual.and(test);
            } else {
                filter = filter.and(test);
            }
        }
        if is_too_long(&filter)? {
            (filter, residual) = (Test::TRUE, residual.and(filter));
        }
        for key in entity.table_keys() {
            if !position_names.contains(&key.name) {
                position_names.push(key.name);
            }
        }

        let mut lanes = match &source {
            Source::Scan { segments, .. } => {
                segments.clone().map(|_| Lane::new(Test::TRUE)).collect()
            }
            Source::Query(selections) => {
                let others = self.is_open.then_some(members);
                selections
                    .iter()
                    .map(|selection| Lane::select(entity, selection, others))
                    .collect::<Result<Vec<_>>>()?
            }
        };

        let mut needed: Vec<&str> = Vec::new();
        residual.each_attribute(&mut |name| needed.push(name));
        let coarse = lanes
            .iter()
            .filter_map(|lane| lane.coarse.as_ref())
            .fold(0, |mask, (input, _)| mask | input.sources);
        needed.extend(bits(coarse).map(|source| entity.sources[source].field.name));
        let keys_only: Vec<_> = members
            .iter()
            .filter(|_| counts)
            .map(|member| SetMember { fields: Some(&[]), ..*member })
            .collect();
        let members = if counts { &keys_only } else { members };
        let projection = match index.and_then(|index| projected_by(entity, index, members)) {
            Some(mut projected) => {
                projected.extend(&position_names);
                filter.each_attribute(&mut |name| needed.push(name));
                check_projected(
                    &projected,
                    needed,
                    members,
                    (self.include_expired, self.trusts_key_shape),
                )?;
                None
            }
            None => {
                needed.extend(bits(coarse).flat_map(|source| entity.sources[source].field.aliases));
                members[0]
                    .fields
                    .and_then(|_| projected_names(members, [&needed[..], &position_names].concat()))
            }
        };

        for (position, lane) in lanes.iter_mut().enumerate() {
            if [&lane.key_test, &filter, &residual]
                .iter()
                .any(|test| test.constant() == Some(false))
            {
                continue;
            }
            let mut body = self.table.body(512);
            if let Some(index) = index {
                body.extend_from_slice(b"\"IndexName\":");
                json::write_string(&mut body, index.name);
                body.push(b',');
            }
            if let Source::Scan { segments, total: total @ 2.., .. } = &source {
                body.extend(
                    format!(
                        "\"Segment\":{},\"TotalSegments\":{total},",
                        segments.start as usize + position
                    )
                    .bytes(),
                );
            }
            body.extend_from_slice(if self.consistent { b"\"ConsistentRead\":true," } else { b"" });
            body.extend_from_slice(if self.descending {
                b"\"ScanIndexForward\":false,"
            } else {
                b""
            });
            let mut renderer = Renderer::new();
            renderer.condition("KeyConditionExpression", &[&lane.key_test], &mut body)?;
            renderer.condition("FilterExpression", &[&filter], &mut body)?;
            projection.iter().try_for_each(|names| renderer.projection(names, &mut body))?;
            renderer.finish(&mut body)?;
            drop(renderer);
            lane.body = Some(body);
        }
        if is_query && lanes.len() > 1 {
            drop_repeats(&mut lanes, partition.len())?;
        }
        Ok(Lanes {
            table: self.table,
            settings,
            entity,
            lanes,
            is_query,
            descending: self.descending,
            include_expired: self.include_expired,
            trusts_key_shape: self.trusts_key_shape,
            concurrency: self.concurrency,
            sort_len: sort.len(),
            position_names,
            residual,
        })
    }
}

/// Two lanes in one partition could give an item twice.
fn drop_repeats(lanes: &mut [Lane], partition_len: usize) -> Result<()> {
    let mut seen = std::collections::HashMap::new();
    for lane in lanes.iter_mut().filter(|lane| lane.body.is_some()) {
        let tests = lane.key_test.clone().into_conjuncts();
        let (mut partition, mut renderer) = (Vec::new(), Renderer::new());
        renderer.conjunction(&Vec::from_iter(tests.iter().take(partition_len)), &mut partition)?;
        renderer.finish(&mut partition)?;
        let identity = lane.identity();
        match seen.get(&partition) {
            Some(earlier) if *earlier == identity => lane.body = None,
            Some(_) => {
                return Err(Error::request(
                    "the query names one partition twice, with different sort conditions",
                ));
            }
            None => drop(seen.insert(partition, identity)),
        }
    }
    Ok(())
}

fn key_attributes(
    entity: &'static EntityMeta,
    index: Option<&'static IndexMeta>,
) -> (&'static [&'static KeyAttribute], &'static [&'static KeyAttribute]) {
    index.map_or((std::slice::from_ref(&entity.partition), entity.sort.as_slice()), |index| {
        (index.partition, index.sort)
    })
}

/// Whether a filter is past DynamoDB's limits for an expression.
fn is_too_long(test: &Test) -> Result<bool> {
    match test {
        Test::Invalid(error) => Err(error.clone()),
        Test::All(_) | Test::Any(_) | Test::Not(_) => {
            // The key condition and a projection lengthen the placeholders by a digit or so.
            let mut text = Vec::new();
            match Renderer::new().conjunction(&[test], &mut text) {
                Err(error) if error.kind() != ErrorKind::InvalidRequest => Err(error),
                result => Ok(result.is_err() || text.len() > crate::expr::MAX_EXPRESSION * 3 / 4),
            }
        }
        _ => Ok(false),
    }
}

/// What the entities declare that the index projects, unless that is everything.
fn projected_by(
    entity: &'static EntityMeta,
    index: &IndexMeta,
    members: &[SetMember],
) -> Option<Vec<&'static str>> {
    let mut names = entity.projection(index)?;
    for member in members {
        for own in member.entity.indexes.iter().filter(|own| own.name == index.name) {
            names.extend(member.entity.projection(own)?);
        }
    }
    Some(names)
}

fn check_projected(
    projected: &[&str],
    tested: Vec<&str>,
    members: &[SetMember],
    accepts: (bool, bool),
) -> Result<()> {
    let refuse = |name: &str, advice: &str| {
        Err(Error::request(format!("the index does not project `{name}`{advice}")))
    };
    if let Some(name) = tested.iter().find(|name| !projected.contains(name)) {
        return refuse(name, ", which the read must test");
    }
    for SetMember { entity, fields } in members {
        if fields.is_none() && entity.record.has_extra && !entity.is_untyped() {
            return refuse("extra", " attributes; select a projection");
        }
        for field in fields.map_or_else(|| entity.record.all_fields(), <[_]>::to_vec) {
            // Only a projection takes a stored field from a key.
            let source =
                entity.source_of(field.name).filter(|_| field.key_only || fields.is_some());
            let in_a_key = source.is_some_and(|source| {
                entity.homes_of(source).any(|(name, ..)| projected.contains(&name))
            });
            if !in_a_key && !projected.contains(&field.name) {
                return refuse(field.name, "; select a projection without it");
            }
        }
        if let Some(ttl) = entity.ttl.filter(|ttl| !accepts.0 && !projected.contains(&ttl.name)) {
            return refuse(
                ttl.name,
                ", so expired items cannot be told; accept that with `include_expired()`",
            );
        }
        if let Some((name, _)) =
            entity.discriminator.filter(|(name, _)| !accepts.1 && !projected.contains(name))
        {
            return refuse(
                name,
                ", so entities with like keys cannot be told; accept that with `trust_key_shape()`",
            );
        }
    }
    Ok(())
}

impl Lane {
    fn new(key_test: Test) -> Self {
        Self { body: None, key_test, range: None, siblings: Vec::new(), coarse: None }
    }

    /// Bytes that are equal for lanes that give the same items.
    pub(super) fn identity(&self) -> Vec<u8> {
        let tests = format!(
            "{:?}{:?}",
            self.range.as_ref().map(SortRange::identity),
            self.coarse.as_ref().map(|(_, test)| test)
        );
        [self.body.as_deref().unwrap_or_default(), tests.as_bytes()].concat()
    }

    /// `others` are the entities that are read, if not just `entity`.
    fn select(
        entity: &'static EntityMeta,
        selection: &Selection,
        others: Option<&[SetMember]>,
    ) -> Result<Self> {
        let (partition, sort) = key_attributes(entity, selection.index);
        let (given, fixed) = selection.values.split_at(selection.partition_values);
        let mut named: Vec<&str> = Vec::new();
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
        let (mut lane, mut partition_text) = (Self::new(Test::TRUE), None);
        for key in partition {
            let value = match key.template() {
                Some(_) => key.value_from(&mut |input| value_of(input.name))?,
                None => plain(key, value_of(key.name)?)?,
            };
            partition_text = others.and_then(|_| value.as_text().map(str::to_owned));
            lane.key_test = lane.key_test.and(compare(key.name, Comparator::Eq, value));
        }
        let test = selection.test.as_ref();
        let sort_test = match (sort.first().and_then(|key| key.template()), others) {
            (_, Some(members)) if fixed.is_empty() && test.is_none() => match sort {
                [key] => member_span(members, (partition[0].name, partition_text), key.name),
                _ => Test::TRUE,
            },
            (Some(template), _) => {
                let range = SortRange::new(template, fixed, test, others.is_some())?;
                let slot = template
                    .slots()
                    .nth(fixed.len())
                    .filter(|slot| matches!(slot.format, Format::Time(_)));
                lane.coarse = slot.zip(test).map(|(slot, test)| (slot.input, test.clone()));
                let test = text_span(sort[0].name, &range.low, &range.high);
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
                let range = test.map(|test| plain_range(sort[fixed.len()], test));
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
    (partition, value): (&'static str, Option<String>),
    sort: &'static str,
) -> Test {
    let mut templates = Vec::new();
    for SetMember { entity, .. } in members {
        let keys = |name: &'static str| entity.all_keys().filter(move |key| key.name == name);
        let fits = |key: &'static KeyAttribute| {
            key.template()
                .zip(value.as_ref())
                .is_none_or(|(template, value)| template.has_shape(value))
        };
        if keys(partition).next().is_some() && !keys(partition).any(fits) {
            continue;
        }
        if entity.is_untyped() || entity.record.models(sort) {
            return Test::TRUE;
        }
        templates.extend(keys(sort).filter_map(KeyAttribute::template));
    }
    let (low, high) = prefix_span(&templates);
    if templates.is_empty() { Test::Always(false) } else { text_span(sort, &low, &high) }
}

impl Lanes {
    /// Whether an item that DynamoDB returned in `lane` really matches.
    #[inline]
    pub(super) fn admits(
        &self,
        lane: &Lane,
        envelope: &Envelope<'_>,
        member: &EntityMeta,
    ) -> Result<bool> {
        if let Some(range) = &lane.range
            && !envelope
                .watched()?
                .is_some_and(|key| range.contains(&key) && !range.yields_to(&lane.siblings, &key))
        {
            return Ok(false);
        }
        if lane.coarse.is_none() && self.residual.constant() == Some(true) {
            return Ok(true);
        }
        let item = envelope.attributes()?;
        if let Some((input, SortTest::Within(low, high))) =
            lane.coarse.as_ref().filter(|_| member.is(self.entity))
        {
            let loaded = Loaded::from_item(member, input.sources, &item)?;
            let value = input.read(&loaded)?;
            let inside = |bound: &Bound<Scalar<'_>>, inward| match bound {
                Bound::Unbounded => true,
                Bound::Included(end) => {
                    value.compare(end).is_some_and(|order| order == inward || order.is_eq())
                }
                Bound::Excluded(end) => value.compare(end) == Some(inward),
            };
            if !inside(low, Ordering::Greater) || !inside(high, Ordering::Less) {
                return Ok(false);
            }
        }
        Ok(self.residual.holds(&item))
    }
}
