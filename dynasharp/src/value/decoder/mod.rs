//! Reads attribute values, from DynamoDB JSON or from the SDK's map.
//!
//! Each read first tries the spelling that DynamoDB itself uses. That never matches in the SDK's
//! map, whose JSON is empty, nor at a set's member, which has no type wrapper.

mod containers;
mod fields;

use std::borrow::Cow;

pub(crate) use containers::TextFinder;
pub use containers::{Elements, Entries};
pub use fields::FieldCursor;

use super::json::Reader;
use super::{AttributeType as Type, Attributes, Value};
use crate::error::{Error, Result};

const OPEN_S: &str = "{\"S\":\"";
const OPEN_N: &str = "{\"N\":\"";
const CLOSE_TEXT: &str = "\"}";

/// A position just before one value. A copy can read that value again.
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    json: Reader<'a>,
    node: Node<'a>,
    depth: u8,
}

#[derive(Clone, Copy)]
enum Node<'a> {
    Json,
    /// A whole item, which has no type wrapper.
    JsonItem,
    /// A member of a set, which has no type wrapper either.
    JsonMember(Type),
    Value(&'a Value),
    Item(&'a Attributes),
    Text(Type, &'a str),
    Bytes(&'a aws_sdk_dynamodb::primitives::Blob),
}

impl<'a> Decoder<'a> {
    #[inline]
    pub(crate) fn json_item(json: Reader<'a>) -> Self {
        Self { json, node: Node::JsonItem, depth: 0 }
    }

    pub(crate) fn json_value(json: Reader<'a>) -> Self {
        Self { json, node: Node::Json, depth: 1 }
    }

    #[inline]
    pub(crate) fn item(item: &'a Attributes) -> Self {
        Self { json: Reader::default(), node: Node::Item(item), depth: 0 }
    }

    pub(crate) fn value(value: &'a Value) -> Self {
        Self { json: Reader::default(), node: Node::Value(value), depth: 1 }
    }

    pub(super) fn text_value(text: &'a str) -> Self {
        Self { json: Reader::default(), node: Node::Text(Type::S, text), depth: 1 }
    }

    /// Where the JSON continues.
    #[inline]
    pub(crate) fn position(&self) -> Reader<'a> {
        self.json
    }

    /// Consumes `{"TYPE":`, however it is spelled.
    #[inline(never)]
    fn open(&mut self) -> Result<Type> {
        self.json.expect("{")?;
        let mut first = true;
        while let Some(name) = self.json.name(&mut first)? {
            // Some serializers write the nine unused types as `null`.
            if !self.json.null() {
                return Type::from_name(&name).ok_or_else(unknown_type);
            }
        }
        Err(unknown_type())
    }

    #[inline(always)]
    fn close(&mut self) -> Result<()> {
        if self.json.eat("}") { Ok(()) } else { self.close_slowly() }
    }

    #[cold]
    fn close_slowly(&mut self) -> Result<()> {
        while self.json.name(&mut false)?.is_some() {
            if !self.json.null() {
                return Err(Error::decode("the value has two types"));
            }
        }
        Ok(())
    }

    fn open_as(&mut self, expected: Type) -> Result<()> {
        let found = self.open()?;
        if found == expected { Ok(()) } else { Err(mismatch(expected, found)) }
    }

    /// The type of the value, which stays unread.
    pub fn peek(&self) -> Result<Type> {
        match self.node {
            Node::Json => match self.json.rest().as_bytes() {
                [b'{', b'"', b'S', b'"', b':', b'"', ..] => Ok(Type::S),
                [b'{', b'"', b'N', b'"', b':', b'"', ..] => Ok(Type::N),
                _ => { *self }.open(),
            },
            Node::JsonItem | Node::Item(_) => Ok(Type::M),
            Node::JsonMember(found) | Node::Text(found, _) => Ok(found),
            Node::Value(value) => Type::of(value).ok_or_else(unknown_type),
            Node::Bytes(_) => Ok(Type::B),
        }
    }

    #[cold]
    pub(crate) fn unexpected(&self, expected: Type) -> Error {
        self.peek().map_or_else(|error| error, |found| mismatch(expected, found))
    }

    /// Consumes the value if it is NULL.
    #[inline(always)]
    pub fn null(&mut self) -> Result<bool> {
        match self.json.rest().as_bytes() {
            [b'{', b'"', _, b'"', b':', b'"' | b'[' | b'{', ..] => Ok(false),
            _ => self.null_slowly(),
        }
    }

    fn null_slowly(&mut self) -> Result<bool> {
        let null = self.peek()? == Type::Null;
        if null {
            self.skip()?;
        }
        Ok(null)
    }

    /// Consumes the value if it is a string that can be borrowed at once.
    #[inline(always)]
    pub(crate) fn borrowed_string(&mut self) -> Option<&'a str> {
        self.json.plain_between(OPEN_S, CLOSE_TEXT).or_else(|| match self.node {
            Node::Value(Value::S(text)) => Some(text),
            _ => None,
        })
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        match self.json.plain_between(OPEN_S, CLOSE_TEXT) {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.text(Type::S),
        }
    }

    /// The text of a number, not yet checked.
    #[inline(always)]
    pub fn number(&mut self) -> Result<Cow<'a, str>> {
        match self.json.plain_between(OPEN_N, CLOSE_TEXT) {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.text(Type::N),
        }
    }

    /// Consumes the value if it is a short integer in JSON, and fits `T`.
    #[inline(always)]
    pub(super) fn short_integer<T: TryFrom<i64>>(&mut self) -> Option<T> {
        let mut ahead = self.json;
        let integer = T::try_from(ahead.integer_between(OPEN_N, CLOSE_TEXT)?).ok()?;
        self.json = ahead;
        Some(integer)
    }

    #[inline(never)]
    fn text(&mut self, expected: Type) -> Result<Cow<'a, str>> {
        match (self.node, expected) {
            (Node::Json, _) => {
                self.open_as(expected)?;
                let text = self.json.string()?;
                self.close()?;
                Ok(text)
            }
            (Node::JsonMember(found), _) if found == expected => self.json.string(),
            (Node::Text(found, text), _) if found == expected => Ok(text.into()),
            (Node::Value(Value::S(text)), Type::S) | (Node::Value(Value::N(text)), Type::N) => {
                Ok(text.into())
            }
            _ => Err(self.unexpected(expected)),
        }
    }

    pub fn binary(&mut self) -> Result<Vec<u8>> {
        match self.node {
            Node::Value(Value::B(blob)) | Node::Bytes(blob) => Ok(blob.as_ref().to_vec()),
            _ => (base64_simd::STANDARD.decode_to_vec(self.text(Type::B)?.as_bytes()))
                .map_err(|_| Error::decode("expected base64 for B, found other text")),
        }
    }

    #[inline(always)]
    pub fn bool(&mut self) -> Result<bool> {
        if self.json.eat("{\"BOOL\":true}") {
            Ok(true)
        } else if self.json.eat("{\"BOOL\":false}") {
            Ok(false)
        } else {
            self.bool_slowly()
        }
    }

    fn bool_slowly(&mut self) -> Result<bool> {
        match self.node {
            Node::Json => {
                self.open_as(Type::Bool)?;
                let flag = self.json.bool()?;
                self.close().map(|()| flag)
            }
            Node::Value(Value::Bool(flag)) => Ok(*flag),
            _ => Err(self.unexpected(Type::Bool)),
        }
    }

    pub fn skip(&mut self) -> Result<()> {
        match self.node {
            Node::Json
                if self.json.plain_between(OPEN_S, CLOSE_TEXT).is_some()
                    || self.json.plain_between(OPEN_N, CLOSE_TEXT).is_some() =>
            {
                Ok(())
            }
            Node::Json | Node::JsonItem | Node::JsonMember(_) => self.json.skip(),
            _ => Ok(()),
        }
    }
}

#[cold]
fn mismatch(expected: Type, found: Type) -> Error {
    Error::decode(format!("expected {expected}, found {found}"))
}

#[cold]
fn unknown_type() -> Error {
    Error::decode("the value has none of DynamoDB's ten types")
}
