//! `GetItem` and `TransactGetItems`.

use super::expressions::{placeholders, projection};
use super::{Body, TableName, end, members, sole_item};
use crate::error::Result;
use crate::expr::Renderer;
use crate::key::PrimaryKey;
use crate::value::Decoder;

/// How items are read by their keys.
pub(crate) struct Options<'a> {
    pub(crate) consistent: bool,
    /// `None` for whole items.
    pub(crate) attributes: Option<Vec<&'a str>>,
}

impl Options<'_> {
    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        if self.consistent {
            out.extend_from_slice(b"\"ConsistentRead\":true,");
        }
        let Some(names) = &self.attributes else { return Ok(()) };
        let mut renderer = Renderer::new();
        projection(&mut renderer, names, out)?;
        placeholders(&renderer, out)
    }
}

#[inline]
pub(crate) fn request(table: &TableName, key: &PrimaryKey, options: &Options<'_>) -> Result<Body> {
    let mut body = table.open(192);
    body.extend_from_slice(b"\"Key\":");
    body.extend_from_slice(&key.0);
    body.push(b',');
    options.write(&mut body).map(|()| Body(body))
}

/// What `read` makes of the reply's item, if it has one.
#[inline]
pub(crate) fn reply<'a, T>(
    reply: &'a [u8],
    read: impl FnMut(&mut Decoder<'a>) -> Result<T>,
) -> Result<Option<T>> {
    sole_item(reply, "Item", read)
}

pub(crate) fn transaction<'a>(gets: impl Iterator<Item = &'a Body>) -> Body {
    let mut body = b"{\"TransactItems\":[".to_vec();
    for Body(get) in gets {
        body.extend_from_slice(b"{\"Get\":");
        body.extend_from_slice(get);
        end(&mut body, b'}');
        end(&mut body, b'}');
    }
    end(&mut body, b']');
    Body(body)
}

/// Each get's item, or `None` where there is none.
pub(crate) fn transaction_reply(reply: &[u8]) -> Result<Vec<Option<Decoder<'_>>>> {
    let mut items = Vec::new();
    members(reply, |member, json| match member {
        "Responses" => json.array(|json| {
            let mut item = None;
            if !json.null() {
                json.object(|member, json| {
                    item = if member == "Item" { Some(Decoder::json_item(*json)) } else { item };
                    json.skip()
                })?;
            }
            items.push(item);
            Ok(())
        }),
        _ => json.skip(),
    })?;
    Ok(items)
}
