//! `PutItem`, `UpdateItem`, `DeleteItem` and `TransactWriteItems`.

use smallvec::SmallVec;

use super::expressions::{expression, placeholders};
use super::{Body, TableName, end, members, sole_item};
use crate::entity::check_item_size;
use crate::error::{Error, Result};
use crate::expr::{Clause, RawPath, Renderer, Test};
use crate::value::{Decoder, Encoder, dynamic, json};
use crate::write::{Intent, Kind, Operation, Returns, Verb};

const MAX_TRANSACTION_BYTES: usize = 4 * 1024 * 1024;

/// One operation, with the table and the item that it is for.
pub(crate) type Step<'a> = (&'a TableName, &'a Intent, &'a Operation);

/// Room for the request, as far as that is quick to tell.
fn usual_len((table, intent, _): Step<'_>) -> usize {
    table.as_str().len()
        + if let Verb::Put(put) = &intent.verb { put.item.len() + 320 } else { 880 }
}

/// Adds attributes to the item that `out` ends with, from `start` on, and checks its size.
#[inline]
pub(crate) fn finish_item(
    out: &mut Vec<u8>,
    start: usize,
    clauses: &[(RawPath, Clause)],
) -> Result<()> {
    for (path, clause) in clauses {
        if let Some(Some(value)) = clause.stored() {
            out.pop();
            json::write_string_between(out, ",\"", path.attribute(), "\":");
            Encoder::to_json(out, 1, |out| value.encode(out))?;
            json::close(out, b'}');
        }
    }
    check_item_size(&out[start..])
}

/// Appends what a single write and a transaction's step share.
fn write((table, intent, operation): Step<'_>, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(&table.opening);
    let guards = operation.guards.iter().map(|guard| &guard.test);
    let waived =
        operation.waiver.clone().map(|waiver| Test::all(guards.clone().cloned()).or(*waiver));
    let mut renderer = Renderer::new();
    if operation.kind == Kind::Put {
        out.extend_from_slice(b"\"Item\":");
        let start = out.len();
        out.extend_from_slice(match &intent.verb {
            Verb::Put(put) if !operation.is_spelled_out => &put.item,
            _ => &intent.key.0,
        });
        finish_item(out, start, &operation.clauses)
            .map_err(|error| intent.meta.hide_extra(error))?;
        out.push(b',');
    } else {
        out.extend_from_slice(b"\"Key\":");
        out.extend_from_slice(&intent.key.0);
        out.push(b',');
        expression("UpdateExpression", out, |out| renderer.update(&operation.clauses, out))?;
    }
    let tests: SmallVec<[_; 8]> =
        waived.as_ref().map_or_else(|| guards.collect(), |test| [test].into_iter().collect());
    if expression("ConditionExpression", out, |out| renderer.conjunction(&tests, out))? {
        out.extend_from_slice(b"\"ReturnValuesOnConditionCheckFailure\":\"ALL_OLD\",");
    }
    placeholders(&renderer, out)
}

pub(crate) fn single(step: Step<'_>) -> Result<(super::Operation, Body)> {
    let ((_, intent, operation), mut body) = (step, Vec::with_capacity(usual_len(step)));
    write(step, &mut body)?;
    body.extend_from_slice(match intent.returns {
        _ if operation.returned.is_some() => b"",
        Returns::Old => b"\"ReturnValues\":\"ALL_OLD\",",
        Returns::New => b"\"ReturnValues\":\"ALL_NEW\",",
        Returns::Nothing => b"",
    });
    let name = match operation.kind {
        Kind::Put => super::Operation::PutItem,
        Kind::Delete => super::Operation::DeleteItem,
        Kind::Update | Kind::Check => super::Operation::UpdateItem,
    };
    Ok((name, Body(body)))
}

/// What `read` makes of the item that a single write returned, if there is one.
pub(crate) fn reply<'a, T>(
    reply: &'a [u8],
    read: impl FnMut(&mut Decoder<'a>) -> Result<T>,
) -> Result<Option<T>> {
    sole_item(reply, "Attributes", read)
}

/// An error about one step has its position.
pub(crate) fn transaction<'a>(
    token: &str,
    steps: impl Iterator<Item = Step<'a>> + Clone,
) -> Result<Body> {
    let mut body = Vec::with_capacity(128 + steps.clone().map(usual_len).sum::<usize>());
    json::write_string_between(
        &mut body,
        "{\"ClientRequestToken\":\"",
        token,
        "\",\"TransactItems\":[",
    );
    for (position, step) in steps.enumerate() {
        body.extend_from_slice(match step.2.kind {
            Kind::Put => b"{\"Put\":",
            Kind::Update => b"{\"Update\":",
            Kind::Delete => b"{\"Delete\":",
            Kind::Check => b"{\"ConditionCheck\":",
        });
        write(step, &mut body).map_err(|error| error.in_step(position))?;
        end(&mut body, b'}');
        end(&mut body, b'}');
    }
    end(&mut body, b']');
    // JSON is always longer than the size that DynamoDB counts.
    if body.len() > MAX_TRANSACTION_BYTES {
        check_size(&Body(body.clone()).close(false))?;
    }
    Ok(Body(body))
}

fn check_size(request: &[u8]) -> Result<()> {
    let mut size = 0;
    let mut step = |_: &str, json: &mut json::Reader<'_>| {
        json.object(|member, json| match member {
            "Item" | "Key" | "ExpressionAttributeValues" => {
                dynamic::read_item(json).map(|item| size += dynamic::item_size(&item))
            }
            _ => json.skip(),
        })
    };
    members(request, |member, json| match member {
        "TransactItems" => json.array(|json| json.object(&mut step)),
        _ => json.skip(),
    })?;
    match size {
        ..=MAX_TRANSACTION_BYTES => Ok(()),
        _ => Err(Error::request(format!(
            "the transaction has {size} bytes, over DynamoDB's limit of 4 MB"
        ))),
    }
}
