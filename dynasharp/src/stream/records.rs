//! The records in an event's text, as DynamoDB Streams, Kinesis and EventBridge Pipes wrap them.

use super::Change;
use super::change::{Image, Record, TTL_PRINCIPAL};
use super::kinesis::Envelope;
use crate::entity::{Readable, Trust};
use crate::error::{Error, ErrorKind, Result};
use crate::value::Decoder;
use crate::value::json::Reader;

/// A position among an event's records.
pub(super) struct Records<'a> {
    json: Reader<'a>,
    wrapping: Wrapping,
    first: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Wrapping {
    /// A list, under `Records`.
    Event,
    List,
    /// One record, as the data of a Kinesis record is.
    Nothing,
}

fn not_an_event(error: Error) -> Error {
    error.causing(ErrorKind::Decode, "the text is not a DynamoDB stream event")
}

/// Moves to the value of the open object's next member with one of these names, and gives its position
/// among them.
fn find(json: &mut Reader<'_>, mut first: bool, names: &[&str]) -> Result<Option<usize>> {
    while let Some(name) = json.name(&mut first)? {
        if let Some(position) = names.iter().position(|wanted| *wanted == name) {
            return Ok(Some(position));
        }
        json.skip()?;
    }
    Ok(None)
}

impl<'a> Records<'a> {
    pub(super) fn open(event: &'a str) -> Result<Self> {
        let start = Reader::new(event.trim_start_matches('\u{feff}'));
        let open = |mut json: Reader<'a>| {
            if json.expect("[").is_ok() {
                return Ok((json, Wrapping::List));
            }
            json.expect("{")?;
            match find(&mut json, true, &["Records", "dynamodb"])? {
                Some(0) if json.expect("[").is_ok() => Ok((json, Wrapping::Event)),
                Some(1) => Ok((start, Wrapping::Nothing)),
                _ => Err(Error::decode("it has no list of `Records`")),
            }
        };
        open(start)
            .map(|(json, wrapping)| Self { json, wrapping, first: true })
            .map_err(not_an_event)
    }

    /// The outer error ends the event; the inner one is about one record, which may be another entity's.
    pub(super) fn next<T: Readable>(
        &mut self,
        trust: Trust,
    ) -> Result<Option<Result<Option<Change<T>>>>> {
        let has_more = match self.wrapping {
            Wrapping::Nothing => std::mem::take(&mut self.first),
            _ => self.json.more(&mut self.first, "]").map_err(not_an_event)?,
        };
        if !has_more {
            return self.close().map(|()| None).map_err(not_an_event);
        }
        let (start, mut envelope) = (self.json, Envelope::default());
        let record = parse(&mut self.json, trust, &mut envelope);
        if record.is_err() {
            self.json = start;
            self.json.skip().map_err(not_an_event)?;
        }
        let text = &start.rest()[..start.rest().len() - self.json.rest().len()];
        Ok(Some(record.and_then(|record| match envelope.is_from_kinesis() {
            true => envelope.open(text, trust),
            false => record.decode(),
        })))
    }

    fn close(&mut self) -> Result<()> {
        match self.wrapping == Wrapping::Event
            && find(&mut self.json, false, &["Records"])?.is_some()
        {
            true => Err(Error::decode("it has `Records` twice")),
            false => self.json.end(),
        }
    }
}

pub(super) fn parse<'a, T: Readable>(
    json: &mut Reader<'a>,
    trust: Trust,
    envelope: &mut Envelope,
) -> Result<Record<'a, T>> {
    let mut record = Record::empty(trust);
    let parsed = json.object(|member, json| match member {
        "eventName" => json.string().map(|name| record.event = name),
        "userIdentity" => json.object(|member, json| match member {
            "principalId" | "PrincipalId" => {
                json.string().map(|principal| record.by_ttl = principal == TTL_PRINCIPAL)
            }
            _ => json.skip(),
        }),
        "dynamodb" => json.object(|member, json| {
            // Some writers of events give an empty object for an image that is not there.
            let mut ahead = *json;
            if ahead.eat("{") && ahead.peek() == b'}' {
                return json.skip();
            }
            let mut input = Decoder::json_item(*json);
            let image = match member {
                "Keys" => {
                    record.keys = Some(input);
                    return json.skip();
                }
                "OldImage" => &mut record.old,
                "NewImage" => &mut record.new,
                "SequenceNumber" => {
                    return json
                        .string()
                        .map(|number| record.sequence_number = number.into_owned());
                }
                "ApproximateCreationDateTime" => {
                    return json.float().map(|time| record.time = time);
                }
                _ => return json.skip(),
            };
            if image.insert(Image::read(&mut input, trust)).failed() {
                return json.skip();
            }
            *json = input.position();
            Ok(())
        }),
        // Pipes has these members beside the others.
        "kinesis" => json.object(|member, json| envelope.note(member, json)),
        _ => envelope.note(member, json),
    });
    parsed.map(|()| record).map_err(|error| {
        error.causing(ErrorKind::Decode, "the event holds a record that is not DynamoDB's")
    })
}
