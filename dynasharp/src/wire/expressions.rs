//! The members that hold expressions and their placeholders.

use crate::error::{Error, Result};
use crate::expr::{MAX_EXPRESSION, Renderer, placeholder, too_long};
use crate::value::json::{self, Reader};
use crate::value::{Encoder, dynamic};

const MAX_SUBSTITUTIONS: usize = 2 * 1024 * 1024;

/// Writes `"member":"text",` and gives true, or nothing if the text is empty.
#[inline(always)]
pub(super) fn expression(
    member: &str,
    out: &mut Vec<u8>,
    text: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<bool> {
    let before = out.len();
    for part in ["\"", member, "\":\""] {
        out.extend_from_slice(part.as_bytes());
    }
    let start = out.len();
    text(out)?;
    match out.len() - start {
        0 => out.truncate(before),
        1..=MAX_EXPRESSION => out.extend_from_slice(b"\","),
        _ => return Err(too_long(member)),
    }
    Ok(out.len() > before)
}

pub(super) fn projection<'a>(
    renderer: &mut Renderer<'a>,
    names: &[&'a str],
    out: &mut Vec<u8>,
) -> Result<()> {
    expression("ProjectionExpression", out, |out| renderer.projection(names, out)).map(drop)
}

pub(super) fn placeholders(renderer: &Renderer<'_>, out: &mut Vec<u8>) -> Result<()> {
    if !renderer.names().is_empty() {
        out.extend_from_slice(b"\"ExpressionAttributeNames\":{");
        for (number, name) in renderer.names().iter().enumerate() {
            placeholder("\"#", number, out);
            json::write_string_between(out, "\":\"", name, "\",");
        }
        super::end(out, b'}');
    }
    if !renderer.values().is_empty() {
        out.extend_from_slice(b"\"ExpressionAttributeValues\":");
        let start = out.len();
        out.push(b'{');
        for (number, value) in renderer.values().iter().enumerate() {
            placeholder("\":", number, out);
            out.extend_from_slice(b"\":");
            Encoder::to_json(out, 1, |out| value.encode(out))?;
        }
        json::close(out, b'}');
        check_size(renderer.names(), &out[start..])?;
        out.push(b',');
    }
    Ok(())
}

/// JSON is longer than the size that DynamoDB counts, so most requests need no count.
fn check_size(names: &[&str], values: &[u8]) -> Result<()> {
    let names: usize = names.iter().map(|name| name.len()).sum();
    let counted = || dynamic::read_item(&mut Reader::from_bytes(values)?);
    if names + values.len() > MAX_SUBSTITUTIONS
        && names + dynamic::item_size(&counted()?) > MAX_SUBSTITUTIONS
    {
        return Err(Error::request(
            "the expressions' names and values are over DynamoDB's limit of 2 MB",
        ));
    }
    Ok(())
}
