//! Writes attribute values, as DynamoDB JSON or as the SDK's map.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::primitives::Blob;

use super::moment::TimeText;
use super::{AttributeType, Attributes, FieldMeta, MAX_DEPTH, Number, Scalar, Value, json};
use crate::error::{Error, Result};

/// Takes exactly one value from a codec.
pub struct Encoder {
    sink: Sink,
    /// The level of the value being written.
    depth: usize,
}

enum Sink {
    Json(Vec<u8>),
    /// The value written last.
    Tree(Option<Value>),
}

impl Encoder {
    /// Appends one value, which will sit at level `depth`, to `out`.
    pub(crate) fn to_json<T>(
        out: &mut Vec<u8>,
        depth: usize,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut encoder = Self { sink: Sink::Json(std::mem::take(out)), depth };
        let result = write(&mut encoder);
        if let Sink::Json(bytes) = encoder.sink {
            *out = bytes;
        }
        result
    }

    /// Builds one value, which will sit at level `depth`.
    pub(crate) fn to_value(
        depth: usize,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Value> {
        let mut encoder = Self { sink: Sink::Tree(None), depth };
        write(&mut encoder)?;
        Ok(encoder.take().unwrap_or(Value::Null(true)))
    }

    /// Builds a whole item.
    pub(crate) fn to_attributes(
        capacity: usize,
        write: impl FnOnce(&mut MapWriter<'_>) -> Result<()>,
    ) -> Result<Attributes> {
        let mut out = Self { sink: Sink::Tree(None), depth: 1 };
        let mut map = MapWriter { out: &mut out, tree: Some(Attributes::with_capacity(capacity)) };
        write(&mut map)?;
        Ok(map.tree.unwrap_or_default())
    }

    /// Appends a whole item, which has no type wrapper, to `out`.
    pub(crate) fn to_json_item<T>(
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut MapWriter<'_>) -> Result<T>,
    ) -> Result<T> {
        out.push(b'{');
        let written = Self::to_json(out, 1, |out| write(&mut MapWriter { out, tree: None }))?;
        json::close(out, b'}');
        Ok(written)
    }

    #[inline]
    fn take(&mut self) -> Option<Value> {
        match &mut self.sink {
            Sink::Tree(last) => last.take(),
            Sink::Json(_) => None,
        }
    }

    #[inline(always)]
    fn put(&mut self, json: impl FnOnce(&mut Vec<u8>), tree: impl FnOnce() -> Value) {
        match &mut self.sink {
            Sink::Json(out) => json(out),
            Sink::Tree(last) => *last = Some(tree()),
        }
    }

    #[inline(always)]
    fn wrapped(out: &mut Vec<u8>, opening: &[u8; 6], body: impl FnOnce(&mut Vec<u8>)) {
        out.extend_from_slice(opening);
        body(out);
        out.extend_from_slice(b"\"}");
    }

    #[inline]
    pub fn string(&mut self, text: &str) {
        let json = |out: &mut Vec<u8>| {
            out.extend_from_slice(b"{\"S\":");
            json::write_string(out, text);
            out.push(b'}');
        };
        self.put(json, || Value::S(text.to_owned()));
    }

    pub(crate) fn time(&mut self, text: &TimeText) {
        self.put(
            |out| Self::wrapped(out, b"{\"S\":\"", |out| out.extend_from_slice(text.as_bytes())),
            || Value::S(text.as_str().to_owned()),
        );
    }

    /// `text` must be a number that DynamoDB can hold.
    #[inline]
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

    pub(crate) fn bool(&mut self, flag: bool) {
        let text: &[u8] = if flag { b"{\"BOOL\":true}" } else { b"{\"BOOL\":false}" };
        self.put(|out| out.extend_from_slice(text), || Value::Bool(flag));
    }

    pub(crate) fn null(&mut self) {
        self.put(|out| out.extend_from_slice(b"{\"NULL\":true}"), || Value::Null(true));
    }

    pub(crate) fn wrote_null(&self) -> bool {
        match &self.sink {
            Sink::Json(out) => out.ends_with(b"{\"NULL\":true}"),
            Sink::Tree(last) => last.as_ref().is_some_and(Value::is_null),
        }
    }

    /// Writes a set of type `tag`, or NULL for no members. Repeats are dropped unless the members
    /// are known to be `distinct`.
    pub(crate) fn set<'a>(
        &mut self,
        tag: AttributeType,
        distinct: bool,
        members: impl ExactSizeIterator<Item = Result<Scalar<'a>>>,
    ) -> Result<()> {
        if members.len() == 0 {
            self.null();
            return Ok(());
        }
        let (mut texts, mut blobs, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        if let Sink::Json(out) = &mut self.sink {
            out.extend_from_slice(b"{\"");
            out.extend_from_slice(tag.as_str().as_bytes());
            out.extend_from_slice(b"\":[");
        }
        for member in members {
            let member = member?;
            if !distinct && !seen.insert(member.clone().into_text()?) {
                continue;
            }
            if let (
                Scalar::Integer { .. } | Scalar::Decimal(_),
                Sink::Json(out),
                AttributeType::Ns,
            ) = (&member, &mut self.sink, tag)
            {
                out.push(b'"');
                member.to_number()?.write(|text| out.extend_from_slice(text.as_bytes()));
                out.extend_from_slice(b"\",");
                continue;
            }
            let text = match (member, &self.sink) {
                (Scalar::Bytes(bytes), Sink::Tree(_)) => {
                    blobs.push(Blob::new(bytes));
                    continue;
                }
                (Scalar::Bytes(bytes), _) => base64_simd::STANDARD.encode_to_string(bytes).into(),
                (number @ Scalar::Integer { .. }, _) => number.to_number()?.to_string().into(),
                (other, _) => other.into_text()?,
            };
            match &mut self.sink {
                Sink::Json(out) => {
                    json::write_string(out, &text);
                    out.push(b',');
                }
                Sink::Tree(_) => texts.push(text.into_owned()),
            }
        }
        self.put(
            |out| Self::end(out, b']'),
            || match tag {
                AttributeType::Ss => Value::Ss(texts),
                AttributeType::Ns => Value::Ns(texts),
                _ => Value::Bs(blobs),
            },
        );
        Ok(())
    }

    /// Starts a map or list, and gives the tree's container for it.
    #[inline]
    fn begin<T>(&mut self, opening: &[u8; 6], container: impl FnOnce() -> T) -> Option<T> {
        self.depth += 1;
        match &mut self.sink {
            Sink::Json(out) => {
                out.extend_from_slice(opening);
                None
            }
            Sink::Tree(_) => Some(container()),
        }
    }

    #[inline]
    fn end(out: &mut Vec<u8>, bracket: u8) {
        json::close(out, bracket);
        out.push(b'}');
    }

    /// Writes one entry's or element's value, and gives it if a tree is being built.
    #[inline(always)]
    fn child(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Option<Value>> {
        if self.depth > MAX_DEPTH {
            return Err(Error::value("the value nests deeper than 32 levels"));
        }
        write(self)?;
        if let Sink::Json(out) = &mut self.sink {
            out.push(b',');
        }
        Ok(self.take())
    }

    #[inline]
    pub fn map(
        &mut self,
        capacity: usize,
        write: impl FnOnce(&mut MapWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        let tree = self.begin(b"{\"M\":{", || Attributes::with_capacity(capacity));
        let mut map = MapWriter { out: self, tree };
        write(&mut map)?;
        let tree = map.tree;
        self.depth -= 1;
        self.put(|out| Self::end(out, b'}'), || Value::M(tree.unwrap_or_default()));
        Ok(())
    }

    #[inline]
    pub fn list(
        &mut self,
        len: usize,
        mut write: impl FnMut(usize, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut tree = self.begin(b"{\"L\":[", || Vec::with_capacity(len));
        for index in 0..len {
            let child = self.child(|out| write(index, out)).map_err(|e| e.in_element(index))?;
            if let (Some(list), Some(value)) = (&mut tree, child) {
                list.push(value);
            }
        }
        self.depth -= 1;
        self.put(|out| Self::end(out, b']'), || Value::L(tree.unwrap_or_default()));
        Ok(())
    }
}

/// Takes the entries of one map or item.
pub struct MapWriter<'a> {
    out: &'a mut Encoder,
    tree: Option<Attributes>,
}

impl MapWriter<'_> {
    /// Writes an entry whose name is data, and so stays out of error text.
    pub(crate) fn entry(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        if name.is_empty() || name.len() > 65_535 {
            return Err(Error::value("a map key or attribute name must have 1 to 65,535 bytes"));
        }
        self.write(name, false, write).map_err(Error::in_entry)
    }

    /// Writes an entry whose name comes from the code.
    #[inline]
    pub fn attribute(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        self.write(name, false, write).map_err(|error| error.in_field(name))
    }

    #[inline(always)]
    pub(crate) fn field(
        &mut self,
        field: &FieldMeta,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        self.write(field.name, field.needs_no_escape, write).map_err(|e| e.in_field(field.name))
    }

    #[inline(always)]
    fn write(
        &mut self,
        name: &str,
        needs_no_escape: bool,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        if let Sink::Json(out) = &mut self.out.sink {
            if needs_no_escape {
                out.push(b'"');
                out.extend_from_slice(name.as_bytes());
                out.extend_from_slice(b"\":");
            } else {
                json::write_string(out, name);
                out.push(b':');
            }
        }
        if let (Some(value), Some(map)) = (self.out.child(write)?, &mut self.tree) {
            map.insert(name.to_owned(), value);
        }
        Ok(())
    }
}
