//! A planned read, and whether an item that DynamoDB returned for it really matches.

use std::cmp::Ordering;
use std::ops::Bound;

use smallvec::SmallVec;

use super::lane::Lane;
use crate::entity::{EntityMeta, Envelope, Loaded};
use crate::error::Result;
use crate::expr::Test;
use crate::key::SortTest;
use crate::ops::Table;
use crate::ops::request::Settings;
use crate::value::Scalar;

pub(super) struct Lanes {
    pub(super) table: Table,
    pub(super) settings: Settings,
    pub(super) entity: &'static EntityMeta,
    pub(super) lanes: Vec<Lane>,
    pub(super) is_query: bool,
    pub(super) descending: bool,
    pub(super) include_expired: bool,
    pub(super) trusts_key_shape: bool,
    pub(super) concurrency: usize,
    /// The sort key that is read, then the other attributes of a position.
    pub(super) position_names: SmallVec<[&'static str; 4]>,
    pub(super) sort_len: usize,
    /// The part of the filter that DynamoDB would refuse.
    pub(super) residual: Test,
}

impl Lanes {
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
        self.passes_tests(lane, envelope, member)
    }

    fn passes_tests(
        &self,
        lane: &Lane,
        envelope: &Envelope<'_>,
        member: &EntityMeta,
    ) -> Result<bool> {
        let item = envelope.attributes()?;
        if let Some((input, SortTest::Within(low, high))) =
            lane.coarse.as_deref().filter(|_| member.is(self.entity))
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
