//! `BatchGetItem` and `BatchWriteItem`.

use super::get::Options;
use super::{Body, TableName, end, item, members};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Attributes, Decoder, dynamic, json};

/// A request, up to the table's work.
fn opening(table: &TableName, room: usize, bracket: &str) -> Vec<u8> {
    let mut body = Vec::with_capacity(table.as_str().len() + room);
    json::write_string_between(&mut body, "{\"RequestItems\":{\"", table.as_str(), "\":");
    body.extend_from_slice(bracket.as_bytes());
    body
}

/// `room` is for the keys.
pub(crate) fn get_request<'k>(
    table: &TableName,
    options: &Options<'_>,
    keys: impl Iterator<Item = &'k [u8]>,
    room: usize,
) -> Result<Body> {
    let mut body = opening(table, 128 + room, "{");
    options.write(&mut body)?;
    body.extend_from_slice(b"\"Keys\":[");
    for key in keys {
        body.extend_from_slice(key);
        body.push(b',');
    }
    json::close(&mut body, b']');
    body.extend_from_slice(b"}},");
    Ok(Body(body))
}

/// Passes each item to `read`, and gives the keys that were left unprocessed.
#[inline(always)]
pub(crate) fn get_reply<'a>(
    reply: &'a [u8],
    mut read: impl FnMut(&mut Decoder<'a>) -> Result<()>,
) -> Result<Vec<Attributes>> {
    let (mut left, mut has_answers) = (Vec::new(), false);
    members(reply, |member, json| match member {
        "Responses" => json.object(|_, json| {
            has_answers = true;
            json.array(|json| item(json, &mut read))
        }),
        "UnprocessedKeys" => json.object(|_, json| {
            json.object(|member, json| match member {
                "Keys" => json.array(|json| dynamic::read_item(json).map(|key| left.push(key))),
                _ => json.skip(),
            })
        }),
        _ => json.skip(),
    })?;
    if !has_answers && left.is_empty() {
        return Err(Error::new(ErrorKind::Unavailable, "the reply has no `Responses`"));
    }
    Ok(left)
}

/// A write request, to which [`put`] and [`delete`] add.
pub(crate) fn open_writes(table: &TableName, room: usize) -> Vec<u8> {
    opening(table, room, "[")
}

#[inline(always)]
pub(crate) fn put(out: &mut Vec<u8>, item: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    out.extend_from_slice(b"{\"PutRequest\":{\"Item\":");
    item(out).map(|()| out.extend_from_slice(b"}},"))
}

pub(crate) fn delete(out: &mut Vec<u8>, key: &[u8]) {
    out.extend_from_slice(b"{\"DeleteRequest\":{\"Key\":");
    out.extend_from_slice(key);
    out.extend_from_slice(b"}},");
}

/// Adds a put or delete from an earlier request, whose last comma closing may have overwritten. A put
/// can gain a version.
pub(crate) fn repeat(out: &mut Vec<u8>, earlier: &[u8], version: Option<(&str, i128)>) {
    out.extend_from_slice(&earlier[..earlier.len() - b"}}},".len()]);
    if let Some((name, version)) = version {
        json::write_string_between(out, ",\"", name, "\":{\"N\":\"");
        out.extend_from_slice(itoa::Buffer::new().format(version).as_bytes());
        out.extend_from_slice(b"\"}");
    }
    out.extend_from_slice(b"}}},");
}

pub(crate) fn close_writes(mut body: Vec<u8>) -> Body {
    end(&mut body, b']');
    end(&mut body, b'}');
    Body(body)
}

/// The items and keys that were left unprocessed.
pub(crate) fn write_reply(reply: &[u8]) -> Result<Vec<Attributes>> {
    let mut left = Vec::new();
    // Table, request, its kind, and the item or key.
    members(reply, |member, json| match member {
        "UnprocessedItems" => json.object(|_, json| {
            json.array(|json| {
                json.object(|_, json| {
                    json.object(|_, json| dynamic::read_item(json).map(|item| left.push(item)))
                })
            })
        }),
        _ => json.skip(),
    })?;
    Ok(left)
}
