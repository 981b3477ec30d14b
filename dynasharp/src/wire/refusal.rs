//! The body of an error reply.

use aws_sdk_dynamodb::types::ThrottlingReason;

use super::members;
use crate::error::Result;
use crate::value::json::Reader;
use crate::value::{Attributes, dynamic};

#[derive(Default)]
pub(crate) struct Refusal {
    /// With whatever namespace the server puts before it.
    pub(crate) code: String,
    /// The reply's message, and then its steps'.
    pub(crate) message: String,
    /// The item on which a condition failed.
    pub(crate) item: Option<Attributes>,
    /// The steps that cancelled a transaction.
    pub(crate) reasons: Vec<Reason>,
    pub(crate) throttling: Vec<ThrottlingReason>,
}

pub(crate) struct Reason {
    pub(crate) step: usize,
    pub(crate) code: String,
    pub(crate) item: Option<Attributes>,
}

impl Refusal {
    pub(crate) fn parse(reply: &[u8]) -> Result<Self> {
        let mut this = Self::default();
        members(reply, |member, json| match member {
            "__type" => json.string().map(|text| this.code = text.into_owned()),
            "message" | "Message" => json.string().map(|text| this.message.insert_str(0, &text)),
            "Item" => dynamic::read_item(json).map(|item| this.item = Some(item)),
            "CancellationReasons" => {
                let mut steps = 0..;
                json.array(|json| this.read_reason(steps.next().unwrap_or_default(), json))
            }
            "ThrottlingReasons" | "throttlingReasons" => json.array(|json| {
                let mut found = ThrottlingReason::builder().build();
                json.object(|member, json| match member {
                    "reason" => json.string().map(|text| found.reason = Some(text.into_owned())),
                    "resource" => {
                        json.string().map(|text| found.resource = Some(text.into_owned()))
                    }
                    _ => json.skip(),
                })
                .map(|()| this.throttling.push(found))
            }),
            _ => json.skip(),
        })?;
        Ok(this)
    }

    fn read_reason(&mut self, step: usize, json: &mut Reader<'_>) -> Result<()> {
        let mut reason = Reason { step, code: "None".to_owned(), item: None };
        json.object(|member, json| match member {
            "Code" => json.string().map(|text| reason.code = text.into_owned()),
            "Item" => dynamic::read_item(json).map(|item| reason.item = Some(item)),
            "Message" => json.string().map(|text| self.message.extend([" ", &text])),
            _ => json.skip(),
        })?;
        self.reasons.extend((reason.code != "None").then_some(reason));
        Ok(())
    }
}

/// The body of an error whose code is in a header.
pub(crate) fn with_message(message: &str) -> Vec<u8> {
    serde_json::json!({ "message": message }).to_string().into_bytes()
}
