//! `Query` and `Scan`.

use super::expressions::{expression, placeholders, projection};
use super::{Body, TableName, item, members};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Renderer, Test};
use crate::value::{Attributes, Decoder, dynamic, json};

/// What every page of one partition or segment asks for.
pub(crate) struct Request<'a> {
    pub(crate) index: Option<&'a str>,
    /// Its number, and how many there are.
    pub(crate) segment: Option<(u32, u32)>,
    pub(crate) consistent: bool,
    pub(crate) descending: bool,
    pub(crate) keys: &'a Test,
    pub(crate) filter: &'a Test,
    pub(crate) attributes: Option<&'a [&'a str]>,
}

impl Request<'_> {
    pub(crate) fn body(&self, table: &TableName) -> Result<Body> {
        let mut body = table.open(512);
        if let Some(index) = self.index {
            json::write_string_between(&mut body, "\"IndexName\":\"", index, "\",");
        }
        if let Some((segment, total)) = self.segment {
            body.extend(format!("\"Segment\":{segment},\"TotalSegments\":{total},").bytes());
        }
        if self.consistent {
            body.extend_from_slice(b"\"ConsistentRead\":true,");
        }
        if self.descending {
            body.extend_from_slice(b"\"ScanIndexForward\":false,");
        }
        let mut renderer = Renderer::new();
        expression("KeyConditionExpression", &mut body, |out| {
            renderer.conjunction(&[self.keys], out)
        })?;
        expression("FilterExpression", &mut body, |out| renderer.conjunction(&[self.filter], out))?;
        self.attributes.iter().try_for_each(|names| projection(&mut renderer, names, &mut body))?;
        placeholders(&renderer, &mut body).map(|()| Body(body))
    }
}

/// The request for one page.
pub(crate) fn request(
    Body(shared): &Body,
    limit: Option<usize>,
    after: Option<&Attributes>,
) -> Result<Body> {
    let mut body = Vec::with_capacity(shared.len() + 64);
    body.extend_from_slice(shared);
    if let Some(limit) = limit {
        body.extend(format!("\"Limit\":{},", limit.min(i32::MAX as usize)).bytes());
    }
    if let Some(key) = after {
        body.extend_from_slice(b"\"ExclusiveStartKey\":");
        dynamic::write_item(key, &mut body)?;
        body.push(b',');
    }
    Ok(Body(body))
}

/// Passes each item to `read`, with the page's count if that came first. Gives the key after which
/// the next page starts, and how many items were looked at.
#[inline(always)]
pub(crate) fn reply<'a>(
    reply: &'a [u8],
    mut read: impl FnMut(&mut Decoder<'a>, &mut usize) -> Result<()>,
) -> Result<(Option<Attributes>, Option<usize>)> {
    let mut scanned = None;
    let (mut last, mut has_items, mut count) = (None, false, 0);
    members(reply, |member, json| match member {
        "Count" => json.float().map(|found| count = found as usize),
        "ScannedCount" => json.float().map(|found| scanned = Some(found as usize)),
        "Items" => {
            has_items = true;
            json.array(|json| {
                item(
                    json,
                    #[inline(always)]
                    |input| read(input, &mut count),
                )
            })
        }
        "LastEvaluatedKey" => dynamic::read_item(json).map(|key| last = Some(key)),
        _ => json.skip(),
    })?;
    match has_items {
        true => Ok((last.filter(|key| !key.is_empty()), scanned)),
        false => Err(Error::new(ErrorKind::Unavailable, "the reply has no list of items")),
    }
}
