//! Turns a query or scan into requests.

use smallvec::SmallVec;

use super::fingerprint;
use super::lane::{Lane, key_attributes};
use super::lanes::Lanes;
use super::projection::{at_hand, projection};
use super::select::Selection;
use crate::entity::{EntityMeta, IndexMeta, SetMember, Trust};
use crate::error::{Error, Result};
use crate::expr::Test;
use crate::ops::Table;
use crate::ops::request::Settings;
use crate::wire;

/// All that a query or scan command has been told.
#[derive(Clone)]
pub(super) struct Options {
    pub(super) table: Table,
    pub(super) verb: &'static str,
    pub(super) entity: &'static EntityMeta,
    pub(super) source: Result<Source>,
    pub(super) filter: Test,
    /// Whether other entities than the one that made the key condition are read.
    pub(super) is_open: bool,
    pub(super) descending: bool,
    pub(super) consistent: bool,
    pub(super) include_expired: bool,
    pub(super) trust: Trust,
    pub(super) concurrency: usize,
    pub(super) max_requests: Option<usize>,
}

#[derive(Clone)]
pub(super) enum Source {
    Query(SmallVec<[Selection; 1]>),
    Scan { index: Option<&'static IndexMeta>, segments: std::ops::Range<u32>, total: u32 },
}

impl Options {
    pub(super) fn index(&self) -> Result<Option<&'static IndexMeta>> {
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
        &self,
        members: &'static [SetMember],
        counts: bool,
        settings: &Settings,
    ) -> Result<Lanes> {
        let (entity, index) = (self.table.resolve(self.entity)?, self.index()?);
        let source = self.source.as_ref().map_err(Clone::clone)?;
        let (partition, sort) = key_attributes(entity, index);
        let is_query = matches!(source, Source::Query(_));

        let mut position_names = SmallVec::new();
        sort.iter().chain(partition).for_each(|key| position_names.push(key.name));
        let (filter, residual) =
            split_filter(&self.filter, if is_query { &position_names } else { &[] })?;
        for key in entity.table_keys().filter(|_| index.is_some()) {
            if !position_names.contains(&key.name) {
                position_names.push(key.name);
            }
        }
        let mut lanes = Vec::new();
        match source {
            Source::Scan { segments, .. } => lanes.resize_with(segments.len(), Lane::new),
            Source::Query(selections) => {
                lanes.reserve_exact(selections.len());
                for selection in selections {
                    lanes.push(Lane::select(entity, selection, self.is_open.then_some(members))?);
                }
            }
        }
        let mut read = Lanes {
            table: self.table.clone(),
            settings: settings.clone(),
            entity,
            lanes: Vec::new(),
            is_query,
            descending: self.descending,
            include_expired: self.include_expired,
            trust: self.trust,
            index,
            at_hand: None,
            concurrency: self.concurrency,
            sort_len: sort.len(),
            position_names,
            residual,
        };
        read.at_hand = at_hand(&read, members);
        if read.at_hand.is_some() {
            read.trust = read.trust.in_partial_index(members);
        }
        let projection = projection(&read, &lanes, index, members, counts, &filter)?;
        for (position, lane) in lanes.iter_mut().enumerate() {
            if [&lane.key_test, &filter, &read.residual]
                .iter()
                .all(|test| test.constant() != Some(false))
            {
                let segment = match source {
                    Source::Scan { segments, total: total @ 2.., .. } => {
                        Some((segments.start + position as u32, *total))
                    }
                    _ => None,
                };
                let request = wire::page::Request {
                    index: index.map(|index| index.name),
                    segment,
                    consistent: self.consistent,
                    descending: self.descending,
                    keys: &lane.key_test,
                    filter: &filter,
                    attributes: projection.as_deref(),
                };
                lane.body = Some(request.body(self.table.wire_name())?);
            }
        }
        if let Source::Query(selections) = source
            && lanes.len() > 1
        {
            drop_repeats(entity, &mut lanes, selections)?;
        }
        read.lanes = lanes;
        Ok(read)
    }
}

/// The part of a filter that DynamoDB takes, and the rest: what names one of `keys`, is too long, or
/// depends on spelling.
fn split_filter(whole: &Test, keys: &[&str]) -> Result<(Test, Test)> {
    if let Test::Invalid(error) = whole {
        return Err(error.clone());
    }
    let (mut filter, mut residual) = (Test::TRUE, Test::TRUE);
    for test in whole.conjuncts() {
        let mut names_key = false;
        test.each_attribute(&mut |name| names_key |= keys.contains(&name));
        let wider =
            Some(test.for_server(true)).filter(|wider| !names_key && wider.fits_beside_others());
        if wider.is_none() || test.is_by_value() {
            residual = residual.and(test.clone());
        }
        filter = filter.and(wider.unwrap_or(Test::TRUE));
    }
    Ok(if filter.fits_beside_others() { (filter, residual) } else { (Test::TRUE, whole.clone()) })
}

/// Two lanes in one partition could give an item twice.
fn drop_repeats(
    entity: &'static EntityMeta,
    lanes: &mut [Lane],
    selections: &[Selection],
) -> Result<()> {
    let mut seen = std::collections::HashMap::new();
    for (lane, selection) in
        lanes.iter_mut().zip(selections).filter(|(lane, _)| lane.body.is_some())
    {
        let [partition, identity] = fingerprint::of_lane(entity, lane, selection)?;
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
