//! Reads attribute values, from DynamoDB JSON or from the SDK's map.

use std::borrow::Cow;
use std::collections::hash_map;
use std::fmt;

use super::json::Reader;
use super::{Attributes, MAX_DEPTH, Value};
use crate::error::{Error, Result};

/// The ten types of a stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AttributeType {
    /// A string.
    S,
    /// A number.
    N,
    /// Bytes.
    B,
    /// A boolean.
    Bool,
    /// The null value.
    Null,
    /// A list.
    L,
    /// A map.
    M,
    /// A set of strings.
    Ss,
    /// A set of numbers.
    Ns,
    /// A set of byte strings.
    Bs,
}

use AttributeType as Type;

impl AttributeType {
    /// DynamoDB's name for the type, such as `SS`.
    pub const fn as_str(self) -> &'static str {
        ["S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS"][self as usize]
    }

    fn from_name(name: &str) -> Option<Self> {
        use AttributeType::*;
        [S, N, B, Bool, Null, L, M, Ss, Ns, Bs].into_iter().find(|tag| tag.as_str() == name)
    }

    pub(crate) fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::S(_) => Self::S,
            Value::N(_) => Self::N,
            Value::B(_) => Self::B,
            Value::Bool(_) => Self::Bool,
            Value::Null(_) => Self::Null,
            Value::L(_) => Self::L,
            Value::M(_) => Self::M,
            Value::Ss(_) => Self::Ss,
            Value::Ns(_) => Self::Ns,
            Value::Bs(_) => Self::Bs,
            _ => return None,
        })
    }

    /// The type of a set of such values.
    pub(crate) const fn set(self) -> Option<Self> {
        match self {
            Self::S => Some(Self::Ss),
            Self::N => Some(Self::Ns),
            Self::B => Some(Self::Bs),
            _ => None,
        }
    }
}

impl fmt::Display for AttributeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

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
    Bytes(&'a [u8]),
}

/// Progress through a map.
pub enum Entries<'a> {
    Json { start: usize, first: bool, wrapped: bool },
    Tree(&'a Attributes, hash_map::Iter<'a, String, Value>),
}

/// Progress through a list or set.
pub enum Elements<'a> {
    Json { first: bool, member: Option<Type> },
    Tree { parent: &'a Value, next: usize },
}

impl Elements<'_> {
    pub(crate) fn len_hint(&self) -> usize {
        match self {
            Self::Tree { parent: Value::L(list), .. } => list.len(),
            Self::Tree { parent: Value::Ss(set) | Value::Ns(set), .. } => set.len(),
            _ => 0,
        }
    }
}

impl<'a> Decoder<'a> {
    pub(crate) fn json_item(json: Reader<'a>) -> Self {
        Self { json, node: Node::JsonItem, depth: 0 }
    }

    pub(crate) fn json_value(json: Reader<'a>) -> Self {
        Self { json, node: Node::Json, depth: 1 }
    }

    pub(crate) fn item(item: &'a Attributes) -> Self {
        Self { json: Reader::default(), node: Node::Item(item), depth: 0 }
    }

    pub(crate) fn value(value: &'a Value) -> Self {
        Self { json: Reader::default(), node: Node::Value(value), depth: 1 }
    }

    /// Where the JSON continues.
    pub(crate) fn position(&self) -> Reader<'a> {
        self.json
    }

    /// Consumes `{"TYPE":`, however it is spelled.
    #[inline(never)]
    fn open(&mut self) -> Result<Type> {
        self.json.expect(b'{')?;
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
        if self.json.eat(b"}") { Ok(()) } else { self.close_slowly() }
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
            Node::Json => {
                let mut ahead = *self;
                if ahead.json.eat(b"{\"S\":\"") {
                    Ok(Type::S)
                } else if ahead.json.eat(b"{\"N\":\"") {
                    Ok(Type::N)
                } else {
                    ahead.open()
                }
            }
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
        if let Node::Json = self.node {
            let mut ahead = self.json;
            if ahead.eat(b"{\"S\":\"") || ahead.eat(b"{\"N\":\"") || ahead.eat(b"{\"L\":[") {
                return Ok(false);
            }
        }
        self.null_slowly()
    }

    fn null_slowly(&mut self) -> Result<bool> {
        let null = self.peek()? == Type::Null;
        if null {
            self.skip()?;
        }
        Ok(null)
    }

    #[inline(always)]
    fn plain(&mut self, opening: &[u8; 6]) -> Option<&'a str> {
        let mut json = self.json;
        if !matches!(self.node, Node::Json) || !json.eat(opening) {
            return None;
        }
        let text = json.plain_until(b"\"}")?;
        self.json = json;
        Some(text)
    }

    /// Consumes the value if it is a string that can be borrowed at once.
    #[inline(always)]
    pub(crate) fn borrowed_string(&mut self) -> Option<&'a str> {
        match self.node {
            Node::Value(Value::S(text)) => Some(text),
            _ => self.plain(b"{\"S\":\""),
        }
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        match self.plain(b"{\"S\":\"") {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.text(Type::S),
        }
    }

    /// The text of a number, not yet checked.
    #[inline(always)]
    pub fn number(&mut self) -> Result<Cow<'a, str>> {
        match self.plain(b"{\"N\":\"") {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.text(Type::N),
        }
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
            Node::Value(Value::B(blob)) => Ok(blob.as_ref().to_vec()),
            Node::Bytes(bytes) => Ok(bytes.to_vec()),
            _ => (base64_simd::STANDARD.decode_to_vec(self.text(Type::B)?.as_bytes()))
                .map_err(|_| Error::decode("expected base64 for B, found other text")),
        }
    }

    #[inline(always)]
    pub fn bool(&mut self) -> Result<bool> {
        match self.node {
            Node::Json if self.json.eat(b"{\"BOOL\":true}") => Ok(true),
            Node::Json if self.json.eat(b"{\"BOOL\":false}") => Ok(false),
            Node::Json => {
                self.open_as(Type::Bool)?;
                let flag = self.json.bool()?;
                self.close().map(|()| flag)
            }
            Node::Value(Value::Bool(flag)) => Ok(*flag),
            _ => Err(self.unexpected(Type::Bool)),
        }
    }

    #[inline]
    pub fn skip(&mut self) -> Result<()> {
        if self.plain(b"{\"S\":\"").is_some() || self.plain(b"{\"N\":\"").is_some() {
            return Ok(());
        }
        match self.node {
            Node::Json | Node::JsonItem | Node::JsonMember(_) => self.json.skip(),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn descend(&mut self) -> Result<()> {
        if usize::from(self.depth) > MAX_DEPTH {
            return Err(Error::decode("the value nests deeper than 32 levels"));
        }
        self.depth += 1;
        Ok(())
    }

    #[inline(always)]
    pub fn entries(&mut self) -> Result<Entries<'a>> {
        let start = self.json.offset();
        let entries = match self.node {
            Node::Json => {
                if !self.json.eat(b"{\"M\":{") {
                    self.open_as(Type::M)?;
                    self.json.expect(b'{')?;
                }
                Entries::Json { start, first: true, wrapped: true }
            }
            Node::JsonItem => {
                self.json.expect(b'{')?;
                self.node = Node::Json;
                Entries::Json { start, first: true, wrapped: false }
            }
            Node::Item(map) | Node::Value(Value::M(map)) => Entries::Tree(map, map.iter()),
            _ => return Err(self.unexpected(Type::M)),
        };
        self.descend()?;
        Ok(entries)
    }

    /// The position before a map whose `entries` have all been read.
    #[inline(always)]
    pub fn before(&self, entries: &Entries<'a>) -> Self {
        match *entries {
            Entries::Json { start, wrapped, .. } => Self {
                json: self.json.back_at(start),
                node: if wrapped { Node::Json } else { Node::JsonItem },
                depth: self.depth,
            },
            Entries::Tree(map, _) => Self { node: Node::Item(map), ..*self },
        }
    }

    /// Moves to the next entry's value, which the caller must consume, and gives its name.
    #[inline(always)]
    pub fn next_entry(&mut self, entries: &mut Entries<'a>) -> Result<Option<Cow<'a, str>>> {
        match entries {
            Entries::Json { first, wrapped, .. } => {
                let mut json = self.json;
                if (if *first { json.eat(b"\"") } else { json.eat(b",\"") })
                    && let Some(name) = json.plain_until(b"\":")
                {
                    (self.json, *first) = (json, false);
                    return Ok(Some(Cow::Borrowed(name)));
                }
                if !self.json.eat(b"}")
                    && let Some(name) = self.odd_name(first)?
                {
                    return Ok(Some(name));
                }
                if *wrapped {
                    self.close()?;
                }
            }
            Entries::Tree(_, iter) => {
                if let Some((name, value)) = iter.next() {
                    self.node = Node::Value(value);
                    return Ok(Some(Cow::Borrowed(name)));
                }
            }
        }
        self.depth -= 1;
        Ok(None)
    }

    #[cold]
    fn odd_name(&mut self, first: &mut bool) -> Result<Option<Cow<'a, str>>> {
        self.json.name(first)
    }

    /// The value of one entry of this map, which stays unread.
    pub fn find(mut self, wanted: &str) -> Result<Option<Self>> {
        if let Node::Item(map) | Node::Value(Value::M(map)) = self.node {
            self.descend()?;
            return Ok(map.get(wanted).map(|value| Self { node: Node::Value(value), ..self }));
        }
        let mut entries = self.entries()?;
        while let Some(name) = self.next_entry(&mut entries)? {
            if name == wanted {
                return Ok(Some(self));
            }
            self.skip()?;
        }
        Ok(None)
    }

    /// Opens a list or a set. `expected` is for the error if it is neither.
    #[inline]
    pub fn elements(&mut self, expected: Type) -> Result<Elements<'a>> {
        let elements = match self.node {
            Node::Json => {
                let member = match if self.json.eat(b"{\"L\":") { Type::L } else { self.open()? } {
                    Type::L => None,
                    Type::Ss => Some(Type::S),
                    Type::Ns => Some(Type::N),
                    Type::Bs => Some(Type::B),
                    found => return Err(mismatch(expected, found)),
                };
                self.json.expect(b'[')?;
                Elements::Json { first: true, member }
            }
            Node::Value(parent @ (Value::L(_) | Value::Ss(_) | Value::Ns(_) | Value::Bs(_))) => {
                Elements::Tree { parent, next: 0 }
            }
            _ => return Err(self.unexpected(expected)),
        };
        self.descend().map(|()| elements)
    }

    /// Moves to the next element, which the caller must consume.
    #[inline(always)]
    pub fn next_element(&mut self, elements: &mut Elements<'a>) -> Result<bool> {
        if let Elements::Json { first: false, .. } = elements
            && self.json.eat(b",")
        {
            // Reading an element leaves `node` as it was.
            return Ok(true);
        }
        self.first_or_last_element(elements)
    }

    #[inline]
    fn first_or_last_element(&mut self, elements: &mut Elements<'a>) -> Result<bool> {
        let node = match elements {
            Elements::Json { first, member } => {
                if self.json.more(first, b']')? {
                    Some(member.map_or(Node::Json, Node::JsonMember))
                } else {
                    self.node = Node::Json;
                    self.close()?;
                    None
                }
            }
            Elements::Tree { parent, next } => {
                let at = std::mem::replace(next, *next + 1);
                match parent {
                    Value::L(list) => list.get(at).map(Node::Value),
                    Value::Ss(set) => set.get(at).map(|text| Node::Text(Type::S, text)),
                    Value::Ns(set) => set.get(at).map(|text| Node::Text(Type::N, text)),
                    Value::Bs(set) => set.get(at).map(|blob| Node::Bytes(blob.as_ref())),
                    _ => None,
                }
            }
        };
        match node {
            Some(node) => self.node = node,
            None => self.depth -= 1,
        }
        Ok(node.is_some())
    }

    /// Reads the element at `index` of a list of fixed length.
    pub fn element<T>(
        &mut self,
        elements: &mut Elements<'a>,
        index: usize,
        decode: fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if !self.next_element(elements)? {
            return Err(Error::decode("the list is too short for its type"));
        }
        decode(self).map_err(|error| error.in_element(index))
    }

    /// Ends a list of fixed length.
    pub fn end_elements(&mut self, elements: &mut Elements<'a>) -> Result<()> {
        if self.next_element(elements)? {
            return Err(Error::decode("the list is too long for its type"));
        }
        Ok(())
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
