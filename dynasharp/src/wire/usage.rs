//! What any reply says of the work that it took.

use std::borrow::Cow;

use super::members;
use crate::error::Result;
use crate::value::json::Reader;

#[derive(Default)]
pub(crate) struct Usage<'a> {
    /// Capacity units, with the table if the reply names it.
    pub(crate) units: Vec<(Option<Cow<'a, str>>, f64)>,
    pub(crate) items_read: u64,
    pub(crate) search_bytes: f64,
}

impl<'a> Usage<'a> {
    pub(crate) fn of(reply: &'a [u8]) -> Result<Self> {
        let mut usage = Self::default();
        members(reply, |member, json| match (member, json.peek()) {
            ("ConsumedCapacity", b'[') => json.array(|json| usage.capacity(json)),
            ("ConsumedCapacity", _) => usage.capacity(json),
            ("ScannedCount", _) => json.float().map(|count| usage.items_read += count as u64),
            ("Responses", b'{') => {
                json.object(|_, json| json.array(|json| usage.item("Item", json)))
            }
            ("Responses" | "SearchResults", _) => json.array(|json| match json.null() {
                true => Ok(()),
                false => json.object(|member, json| usage.item(member, json)),
            }),
            _ => usage.item(member, json),
        })?;
        Ok(usage)
    }

    fn item(&mut self, member: &str, json: &mut Reader<'a>) -> Result<()> {
        self.items_read += u64::from(member == "Item");
        json.skip()
    }

    fn capacity(&mut self, json: &mut Reader<'a>) -> Result<()> {
        let (table, units) = self.units.push_mut((None, 0.0));
        json.object(|member, json| match member {
            "CapacityUnits" => json.float().map(|found| *units = found),
            "VectorSearchRequestBytes" => json.float().map(|found| self.search_bytes += found),
            "TableName" => json.string().map(|name| *table = Some(name)),
            _ => json.skip(),
        })
    }
}
