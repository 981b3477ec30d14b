//! What Kinesis does to a record: an envelope around it, and a second base64 on its binary values.

use base64_simd::STANDARD;
use serde_json::Value as Json;

use super::change::Record;
use super::records::parse;
use super::{Change, SequenceNumber};
use crate::entity::{Readable, Trust};
use crate::error::{Details, Error, Result};
use crate::value::json::Reader;

#[derive(Default)]
pub(super) struct Envelope {
    data: Option<String>,
    sequence_number: String,
    /// Only the records that DynamoDB itself puts into Kinesis have one.
    has_record_format: bool,
}

impl Envelope {
    /// Consumes the value of a member that no record of DynamoDB Streams has a use for.
    pub(super) fn note(&mut self, member: &str, json: &mut Reader<'_>) -> Result<()> {
        self.has_record_format |= member == "recordFormat";
        match member {
            "data" => json.string().map(|text| self.data = Some(text.into_owned())),
            "sequenceNumber" => json.string().map(|text| self.sequence_number = text.into_owned()),
            _ => json.skip(),
        }
    }

    pub(super) fn is_from_kinesis(&self) -> bool {
        self.data.is_some() || self.has_record_format
    }

    /// `text` is the envelope's own, or that of a record that has been taken out of one.
    pub(super) fn open<T: Readable>(self, text: &str, trust: Trust) -> Result<Option<Change<T>>> {
        let number = SequenceNumber(self.sequence_number);
        let blame = |error: Error| error.with(Details::Record(number.clone()));
        let data = self.data.map_or(Ok(text.into()), |data| STANDARD.decode_to_vec(data));
        let json = data.ok().and_then(|data| serde_json::from_slice::<Json>(&data).ok());
        let mut json = json
            .ok_or_else(|| blame(Error::decode("a Kinesis record's data is not JSON in base64")))?;
        if json.get("recordFormat").is_some() {
            for image in ["/dynamodb/Keys", "/dynamodb/OldImage", "/dynamodb/NewImage"] {
                json.pointer_mut(image)
                    .into_iter()
                    .for_each(|item| each_child(item, decode_binaries));
            }
        }
        let text = json.to_string();
        let record = parse(&mut Reader::new(&text), trust, &mut Self::default()).map_err(blame)?;
        Record { sequence_number: number.0.clone(), ..record }.decode()
    }
}

fn each_child(json: &mut Json, visit: fn(&mut Json)) {
    match json {
        Json::Object(map) => map.values_mut().for_each(visit),
        Json::Array(list) => list.iter_mut().for_each(visit),
        _ => {}
    }
}

fn decode_binaries(value: &mut Json) {
    for (tag, content) in value.as_object_mut().into_iter().flatten() {
        match tag.as_str() {
            "B" => decode_once(content),
            "BS" => each_child(content, decode_once),
            "L" | "M" => each_child(content, decode_binaries),
            _ => {}
        }
    }
}

/// Emulators encode only once, which mostly shows.
fn decode_once(binary: &mut Json) {
    let inner = binary.as_str().and_then(|text| STANDARD.decode_to_vec(text).ok());
    if let Some(inner) = inner.filter(|inner| STANDARD.check(inner).is_ok()) {
        *binary = String::from_utf8_lossy(&inner).into();
    }
}
