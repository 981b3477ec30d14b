//! Writes attribute values, as DynamoDB JSON or as the SDK's map.

mod containers;

use aws_sdk_dynamodb::primitives::Blob;
pub use containers::MapWriter;
pub(crate) use containers::{DataMap, ListWriter};

use super::moment::TimeText;
use super::{Number, Value, json};
use crate::error::Result;

const NULL: &[u8] = b"{\"NULL\":true},";

/// Takes exactly one value from a codec.
pub struct Encoder {
    sink: Sink,
    /// The level of the value being written.
    pub(super) depth: usize,
}

enum Sink {
    /// Each value is followed by a comma.
    Json(Vec<u8>),
    /// The value written last.
    Tree(Option<Value>),
}

impl Encoder {
    /// Appends one value, which will sit at level `depth`, and a comma to `out`.
    #[inline]
    pub(crate) fn to_json(
        out: &mut Vec<u8>,
        depth: usize,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut encoder = Self { sink: Sink::Json(std::mem::take(out)), depth };
        let result = write(&mut encoder);
        if let Sink::Json(bytes) = &mut encoder.sink {
            std::mem::swap(out, bytes);
        }
        result
    }

    /// Builds one value, which will sit at level `depth`.
    #[inline]
    pub(crate) fn to_value(
        depth: usize,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Value> {
        let mut encoder = Self { sink: Sink::Tree(None), depth };
        write(&mut encoder)?;
        Ok(encoder.take())
    }

    /// Makes room for so many bytes of JSON.
    pub(crate) fn reserve(&mut self, len: usize) {
        if let Sink::Json(out) = &mut self.sink {
            out.reserve(len);
        }
    }

    #[inline]
    fn take(&mut self) -> Value {
        let last = if let Sink::Tree(last) = &mut self.sink { last.take() } else { None };
        last.unwrap_or(Value::Null(true))
    }

    #[inline(always)]
    fn put(&mut self, json: impl FnOnce(&mut Vec<u8>), tree: impl FnOnce() -> Value) {
        #[inline(never)]
        fn build(last: &mut Option<Value>, tree: impl FnOnce() -> Value) {
            *last = Some(tree());
        }
        match &mut self.sink {
            Sink::Json(out) => json(out),
            Sink::Tree(last) => build(last, tree),
        }
    }

    #[inline(always)]
    fn wrapped(out: &mut Vec<u8>, opening: &[u8; 6], body: impl FnOnce(&mut Vec<u8>)) {
        out.extend_from_slice(opening);
        body(out);
        out.extend_from_slice(b"\"},");
    }

    #[inline]
    pub fn string(&mut self, text: &str) {
        self.put(
            |out| json::write_string_between(out, "{\"S\":\"", text, "\"},"),
            || Value::S(text.to_owned()),
        );
    }

    /// Writes a string that `compose` appends, piece by piece, where it will stay.
    #[inline(always)]
    fn composed_string(&mut self, compose: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let mut own = Vec::new();
        let out = match &mut self.sink {
            Sink::Json(out) => {
                out.extend_from_slice(b"{\"S\":\"");
                out
            }
            Sink::Tree(_) => {
                own.reserve_exact(56);
                &mut own
            }
        };
        let start = out.len();
        compose(out)?;
        let finish = |out: &mut Vec<u8>| {
            json::escape_from(out, start);
            out.extend_from_slice(b"\"},");
        };
        self.put(finish, || Value::S(json::into_text(own)));
        Ok(())
    }

    #[inline]
    pub(crate) fn time(&mut self, text: &TimeText) {
        self.put(
            |out| Self::wrapped(out, b"{\"S\":\"", |out| out.extend_from_slice(text.as_bytes())),
            || Value::S(text.as_str().to_owned()),
        );
    }

    /// `text` must be a number that DynamoDB can hold.
    #[inline(always)]
    pub(crate) fn number_text(&mut self, text: &str) {
        self.put(
            |out| Self::wrapped(out, b"{\"N\":\"", |out| out.extend_from_slice(text.as_bytes())),
            || Value::N(text.to_owned()),
        );
    }

    pub(crate) fn number(&mut self, number: Number) {
        let digits =
            |out: &mut Vec<u8>| number.write(|text| out.extend_from_slice(text.as_bytes()));
        self.put(|out| Self::wrapped(out, b"{\"N\":\"", digits), || Value::N(number.to_string()));
    }

    pub(crate) fn binary(&mut self, bytes: &[u8]) {
        let base64 = |out: &mut Vec<u8>| base64_simd::STANDARD.encode_append(bytes, out);
        self.put(|out| Self::wrapped(out, b"{\"B\":\"", base64), || Value::B(Blob::new(bytes)));
    }

    #[inline]
    pub(crate) fn bool(&mut self, flag: bool) {
        let json = |out: &mut Vec<u8>| match flag {
            true => out.extend_from_slice(b"{\"BOOL\":true},"),
            false => out.extend_from_slice(b"{\"BOOL\":false},"),
        };
        self.put(json, || Value::Bool(flag));
    }

    pub fn null(&mut self) {
        self.put(|out| out.extend_from_slice(NULL), || Value::Null(true));
    }

    pub(crate) fn wrote_null(&self) -> bool {
        match &self.sink {
            Sink::Json(out) => out.ends_with(NULL),
            Sink::Tree(last) => last.as_ref().is_some_and(Value::is_null),
        }
    }
}
