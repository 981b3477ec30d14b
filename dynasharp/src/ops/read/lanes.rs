//! A planned read, and whether an item that DynamoDB returned for it really matches.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Bound;

use smallvec::SmallVec;

use super::lane::Lane;
use crate::entity::{Derived, EntityMeta, Envelope, IndexMeta, Loaded, Trust};
use crate::error::Result;
use crate::expr::Test;
use crate::key::{KeyAttribute, Parts, SortRange, SortTest};
use crate::ops::Table;
use crate::ops::pace::Pace;
use crate::ops::request::Settings;
use crate::value::{Attributes, Scalar};

pub(super) struct Lanes {
    pub(super) table: Table,
    pub(super) settings: Settings,
    pub(super) entity: &'static EntityMeta,
    pub(super) lanes: Vec<Lane>,
    pub(super) is_query: bool,
    pub(super) descending: bool,
    pub(super) include_expired: bool,
    pub(super) trust: Trust,
    pub(super) index: Option<&'static IndexMeta>,
    /// The attributes that the index has, unless that is all.
    pub(super) at_hand: Option<Vec<&'static str>>,
    pub(super) concurrency: usize,
    /// The sort key that is read, then the other attributes of a position.
    pub(super) position_names: SmallVec<[&'static str; 4]>,
    pub(super) sort_len: usize,
    /// The part of the filter that DynamoDB would refuse, or cannot decide.
    pub(super) residual: Test,
}

impl Lanes {
    /// A scan that is read to its end is bulk work.
    pub(super) fn for_all_items(mut self) -> Self {
        if !self.is_query {
            self.settings.pace.get_or_insert_with(|| Pace::new(None));
        }
        self
    }

    pub(super) fn has(&self, attribute: &str) -> bool {
        self.at_hand.as_ref().is_none_or(|names| names.contains(&attribute))
    }

    #[inline]
    pub(super) fn admits(
        &self,
        lane: &Lane,
        envelope: &Envelope<'_>,
        member: &EntityMeta,
    ) -> Result<bool> {
        let may_be_stale =
            self.index.is_some() && !envelope.has_fresh_keys && !member.derived_keys.is_empty();
        let verdict = match &lane.range {
            _ if may_be_stale => None,
            Some(_) => self.is_in_range(lane, member, envelope.watched()?.as_deref()),
            None => Some(true),
        };
        let needs_fields = !lane.doubtful.is_empty() || self.residual.constant() != Some(true);
        match (verdict, lane.coarse.as_deref()) {
            (Some(false), _) => return Ok(false),
            (Some(true), None) if !needs_fields => return Ok(true),
            (Some(true), Some((input, test))) if !needs_fields && lane.range.is_none() => {
                // A plain key is its own field.
                let text = envelope.text(self.entity.name_of(input))?;
                if let Some(Ok(time)) = text.map(|text| Scalar::from_text(text, input.form.class)) {
                    return Ok(is_within(&time, test));
                }
            }
            _ => {}
        }
        self.admits_item(lane, envelope.attributes()?, member, may_be_stale)
    }

    /// `None` if only the item's fields can tell.
    #[inline]
    fn is_in_range(&self, lane: &Lane, member: &EntityMeta, key: Option<&str>) -> Option<bool> {
        match (&lane.range, key) {
            (None, _) => Some(true),
            (Some(range), Some(key)) if !range.yields_to(&lane.siblings, key) => {
                let needs_owner = range.template.can_be_ambiguous() || !range.template.escapes;
                match needs_owner.then(|| self.range_of(range, member)).flatten() {
                    Some(own) => own.contains(key, true),
                    None => range.contains(key, false),
                }
            }
            _ => Some(false),
        }
    }

    /// The range over the member's own template, if it has one that fits.
    fn range_of<'a>(
        &self,
        range: &'a SortRange,
        member: &EntityMeta,
    ) -> Option<Cow<'a, SortRange>> {
        if member.is(self.entity) {
            return Some(Cow::Borrowed(range));
        }
        let keys = member.all_keys().filter(|key| key.name == self.position_names[0]);
        keys.filter_map(KeyAttribute::template)
            .find_map(|template| range.over(template))
            .map(Cow::Owned)
    }

    fn admits_item(
        &self,
        lane: &Lane,
        mut item: Attributes,
        member: &EntityMeta,
        may_be_stale: bool,
    ) -> Result<bool> {
        if may_be_stale && !(self.refresh(member, &mut item) && lane.key_test.holds(&item)) {
            return Ok(false);
        }
        let fields = |sources| Loaded::from_item(member, sources, &item);
        let key = item.get(self.position_names[0]).and_then(|key| key.as_s().ok());
        let is_in_range = match (
            self.is_in_range(lane, member, key.map(String::as_str)),
            lane.range.as_ref().and_then(|range| self.range_of(range, member)),
        ) {
            (None, Some(range)) => range.contains_fields(&fields(
                range.template.slots().fold(0, |all, slot| all | slot.input.sources),
            )?)?,
            (verdict, _) => verdict == Some(true),
        };
        for (asked, parts) in &lane.doubtful {
            let text = |key: &KeyAttribute| key.template().map(|template| template.text);
            if let Some(key) =
                member.all_keys().find(|key| key.name == asked.name && text(key) == text(asked))
                && Parts::of(std::iter::once(key), &fields(key.sources)?)? != *parts
            {
                return Ok(false);
            }
        }
        if let Some((input, test)) =
            lane.coarse.as_deref().filter(|_| is_in_range && member.is(self.entity))
            && !is_within(&input.read(&fields(input.sources)?)?, test)
        {
            return Ok(false);
        }
        Ok(is_in_range && self.residual.holds(&item))
    }

    /// Gives the item the keys in this index that its fields render, where it has valid ones. False if
    /// it should not be in the index at all.
    fn refresh(&self, member: &EntityMeta, item: &mut Attributes) -> bool {
        for key in member
            .derived_keys
            .iter()
            .filter(|key| self.index.is_some_and(|index| key.serves(index.name)))
        {
            if !member
                .attributes_of(key.sources() & !member.exact_key_sources())
                .iter()
                .all(|name| self.has(name))
            {
                continue;
            }
            let Ok(fields) = Loaded::from_item(member, key.sources(), item) else { continue };
            match key.derive(&fields, key.sources()) {
                Ok(Derived::Absent) => return false,
                Ok(Derived::Rendered(key)) => item.extend(
                    key.value(&fields).map(|value| (key.name.to_owned(), value.into_value())),
                ),
                _ => {}
            }
        }
        true
    }
}

fn is_within(value: &Scalar<'_>, test: &SortTest<Scalar<'_>>) -> bool {
    let SortTest::Within(low, high) = test else { return true };
    let inside = |bound: &Bound<Scalar<'_>>, inward| match bound {
        Bound::Unbounded => true,
        Bound::Included(end) => {
            value.compare(end).is_some_and(|order| order == inward || order.is_eq())
        }
        Bound::Excluded(end) => value.compare(end) == Some(inward),
    };
    inside(low, Ordering::Greater) && inside(high, Ordering::Less)
}
