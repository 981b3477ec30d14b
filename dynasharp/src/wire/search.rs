//! `SearchVectors`.

use bytes::Bytes;

use super::expressions::{expression, placeholders, projection};
use super::{Body, TableName, item, members};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Renderer, Test};
use crate::value::{Decoder, Encoder, json};

/// The vector that is searched for, as a request has it: a list with no type around it.
#[derive(Clone)]
pub(crate) struct Wanted(Bytes);

impl Wanted {
    pub(crate) fn new(encode: impl FnOnce(&mut Encoder) -> Result<()>) -> Result<Self> {
        let mut value = Vec::new();
        Encoder::to_json(&mut value, 1, encode)?;
        let value = Bytes::from(value);
        let list = value.strip_prefix(b"{\"L\":").and_then(|rest| rest.strip_suffix(b"},"));
        list.map(|list| Self(value.slice_ref(list)))
            .ok_or_else(|| Error::request("a search needs a vector, not `None`"))
    }
}

pub(crate) struct Request<'a> {
    pub(crate) index: &'a str,
    pub(crate) wanted: &'a Wanted,
    pub(crate) condition: &'a Test,
    pub(crate) attributes: Option<&'a [&'a str]>,
}

impl Request<'_> {
    pub(crate) fn body(&self, table: &TableName, top: usize) -> Result<Body> {
        let mut body = table.open(self.wanted.0.len() + 512);
        json::write_string_between(&mut body, "\"IndexName\":\"", self.index, "\",");
        body.extend(format!("\"TopK\":{top},\"SearchVector\":").bytes());
        body.extend_from_slice(&self.wanted.0);
        body.push(b',');
        let mut renderer = Renderer::new();
        expression("SearchConditionExpression", &mut body, |out| {
            renderer.conjunction(&[self.condition], out)
        })?;
        self.attributes.iter().try_for_each(|names| projection(&mut renderer, names, &mut body))?;
        placeholders(&renderer, &mut body).map(|()| Body(body))
    }
}

/// What `read` makes of each result's item, with its score.
pub(crate) fn reply<'a, T>(
    reply: &'a [u8],
    mut read: impl FnMut(&mut Decoder<'a>) -> Result<T>,
) -> Result<Vec<(T, f64)>> {
    let lacks = |what| Error::new(ErrorKind::Unavailable, format!("the reply has {what}"));
    let mut results = None;
    members(reply, |member, json| {
        if member != "SearchResults" {
            return json.skip();
        }
        let results = results.insert(Vec::new());
        json.array(|json| {
            let (mut found, mut score) = (None, None);
            json.object(|member, json| match member {
                "Item" => item(json, &mut read).map(|item| found = Some(item)),
                "Score" => json.float().map(|value| score = Some(value)),
                _ => json.skip(),
            })?;
            results.push(found.zip(score).ok_or_else(|| lacks("a result with no item or score"))?);
            Ok(())
        })
    })?;
    results.ok_or_else(|| lacks("no list of results"))
}
