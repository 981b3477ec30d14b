//! DynamoDB's JSON protocol: the members of each request and reply. It decides nothing.

pub(crate) mod batch;
mod expressions;
pub(crate) mod get;
mod operation;
pub(crate) mod page;
pub(crate) mod refusal;
pub(crate) mod search;
#[cfg(feature = "testing")]
pub(crate) mod server;
pub(crate) mod usage;
pub(crate) mod write;

use bytes::Bytes;
pub(crate) use operation::Operation;

use crate::error::Result;
use crate::value::Decoder;
use crate::value::json::{self, Reader};

/// A table's name or ARN.
#[derive(Clone)]
pub(crate) struct TableName {
    name: String,
    /// What most requests start with.
    opening: Vec<u8>,
}

impl TableName {
    pub(crate) fn new(name: String) -> Self {
        let mut opening = Vec::new();
        json::write_string_between(&mut opening, "{\"TableName\":\"", &name, "\",");
        Self { name, opening }
    }

    #[inline]
    pub(crate) fn as_str(&self) -> &str {
        &self.name
    }

    #[inline]
    fn open(&self, room: usize) -> Vec<u8> {
        let mut body = Vec::with_capacity(self.opening.len() + room);
        body.extend_from_slice(&self.opening);
        body
    }
}

/// A request that is still open: each member is followed by a comma.
#[derive(Clone)]
pub(crate) struct Body(Vec<u8>);

impl Body {
    #[inline]
    fn close(mut self, asks_capacity: bool) -> Vec<u8> {
        if asks_capacity {
            self.0.extend_from_slice(b"\"ReturnConsumedCapacity\":\"TOTAL\",");
        }
        json::close(&mut self.0, b'}');
        self.0
    }

    #[inline]
    pub(crate) fn into_bytes(self, asks_capacity: bool) -> Bytes {
        self.close(asks_capacity).into()
    }

    pub(crate) fn into_text(self, asks_capacity: bool) -> String {
        json::into_text(self.close(asks_capacity))
    }
}

/// Ends an object or array that is itself a member or an element.
#[inline]
fn end(out: &mut Vec<u8>, bracket: u8) {
    json::close(out, bracket);
    out.push(b',');
}

/// Passes each member of a reply to `read`, which must consume its value.
#[inline]
fn members<'a>(
    reply: &'a [u8],
    read: impl FnMut(&str, &mut Reader<'a>) -> Result<()>,
) -> Result<()> {
    let mut json = Reader::from_bytes(reply)?;
    json.object(read)?;
    json.end()
}

/// Passes the item at `json` to `read`, which must consume it.
#[inline(always)]
fn item<'a, T>(
    json: &mut Reader<'a>,
    read: impl FnOnce(&mut Decoder<'a>) -> Result<T>,
) -> Result<T> {
    let mut input = Decoder::json_item(*json);
    let output = read(&mut input)?;
    *json = input.position();
    Ok(output)
}

/// What `read` makes of the item in one member of a reply, if that is there.
#[inline]
fn sole_item<'a, T>(
    reply: &'a [u8],
    name: &str,
    mut read: impl FnMut(&mut Decoder<'a>) -> Result<T>,
) -> Result<Option<T>> {
    let mut found = None;
    members(reply, |member, json| match member == name {
        true => item(json, &mut read).map(|item| found = Some(item)),
        false => json.skip(),
    })?;
    Ok(found)
}

/// Fails unless the reply is a JSON object.
pub(crate) fn check_reply(reply: &[u8]) -> Result<()> {
    members(reply, |_, json| json.skip())
}
