//! Walks through maps, lists and sets.

use std::borrow::Cow;
use std::collections::hash_map;

use super::{Decoder, Node, OPEN_S, mismatch};
use crate::error::{Error, Result};
use crate::value::json::Reader;
use crate::value::{AttributeType as Type, Attributes, MAX_DEPTH, Value};

/// Progress through a map.
pub struct Entries<'a>(pub(super) Walk<'a>);

pub(super) enum Walk<'a> {
    Json { start: Reader<'a>, first: bool, wrapped: bool },
    Tree(&'a Attributes, hash_map::Iter<'a, String, Value>),
}

/// Progress through a list or set.
pub enum Elements<'a> {
    Json { first: bool, member: Option<Type> },
    Tree { parent: &'a Value, next: usize },
}

impl Entries<'_> {
    pub(crate) fn len_hint(&self) -> usize {
        if let Walk::Tree(_, rest) = &self.0 { rest.len() } else { 0 }
    }
}

impl Elements<'_> {
    #[inline]
    pub(crate) fn len_hint(&self) -> Option<usize> {
        match self {
            Self::Tree { parent: Value::L(list), .. } => Some(list.len()),
            Self::Tree { parent: Value::Ss(set) | Value::Ns(set), .. } => Some(set.len()),
            _ => None,
        }
    }
}

impl<'a> Decoder<'a> {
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
        let start = self.json;
        let walk = match self.node {
            Node::Json => {
                if !self.json.eat("{\"M\":{") {
                    self.open_as(Type::M)?;
                    self.json.expect("{")?;
                }
                Walk::Json { start, first: true, wrapped: true }
            }
            Node::JsonItem => {
                self.json.expect("{")?;
                self.node = Node::Json;
                Walk::Json { start, first: true, wrapped: false }
            }
            Node::Item(map) | Node::Value(Value::M(map)) => Walk::Tree(map, map.iter()),
            _ => return Err(self.unexpected(Type::M)),
        };
        self.descend()?;
        Ok(Entries(walk))
    }

    /// Moves to the next entry's value, which the caller must consume, and gives its name.
    #[inline]
    pub fn next_entry(&mut self, entries: &mut Entries<'a>) -> Result<Option<Cow<'a, str>>> {
        match &mut entries.0 {
            Walk::Json { first, .. } => {
                if let Some(name) = self.json.name(first)? {
                    return Ok(Some(name));
                }
            }
            Walk::Tree(_, rest) => {
                if let Some((name, value)) = rest.next() {
                    self.node = Node::Value(value);
                    return Ok(Some(Cow::Borrowed(name)));
                }
            }
        }
        self.leave(entries).map(|()| None)
    }

    /// Ends a map whose closing brace has been consumed.
    #[inline(always)]
    pub(super) fn leave(&mut self, entries: &Entries<'a>) -> Result<()> {
        self.depth -= 1;
        if let Walk::Json { wrapped: true, .. } = entries.0 { self.close() } else { Ok(()) }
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
    #[inline(always)]
    pub fn elements(&mut self, expected: Type) -> Result<Elements<'a>> {
        let elements = match matches!(self.node, Node::Json) && self.json.eat("{\"L\":[") {
            true => Elements::Json { first: true, member: None },
            false => self.open_elements(expected)?,
        };
        self.descend().map(|()| elements)
    }

    fn open_elements(&mut self, expected: Type) -> Result<Elements<'a>> {
        match self.node {
            Node::Json => {
                let member = match self.open()? {
                    Type::L => None,
                    Type::Ss => Some(Type::S),
                    Type::Ns => Some(Type::N),
                    Type::Bs => Some(Type::B),
                    found => return Err(mismatch(expected, found)),
                };
                self.json.expect("[").map(|()| Elements::Json { first: true, member })
            }
            Node::Value(parent @ (Value::L(_) | Value::Ss(_) | Value::Ns(_) | Value::Bs(_))) => {
                Ok(Elements::Tree { parent, next: 0 })
            }
            _ => Err(self.unexpected(expected)),
        }
    }

    /// Moves to the next element, which the caller must consume.
    #[inline(always)]
    pub fn next_element(&mut self, elements: &mut Elements<'a>) -> Result<bool> {
        let found = match elements {
            Elements::Json { first, member } => {
                let found = self.json.more(first, "]")?;
                match member.filter(|_| found) {
                    // The quick spellings would take a wrapped value for a member.
                    Some(_) if self.json.peek() != b'"' => return Err(self.json.damaged()),
                    Some(member) => self.node = Node::JsonMember(member),
                    None => self.node = Node::Json,
                }
                if !found {
                    self.close()?;
                }
                found
            }
            Elements::Tree { parent, next } => {
                let at = std::mem::replace(next, *next + 1);
                element_of(parent, at).map(|node| self.node = node).is_some()
            }
        };
        self.depth -= u8::from(!found);
        Ok(found)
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

    /// What is probably the text of this item's attribute, found with no parsing. It may be that of
    /// a nested map or of a later item.
    pub(crate) fn glimpse(&self, name: &TextFinder) -> Option<&'a str> {
        const REACH: usize = 2048;
        let rest = self.json.rest();
        let start = name.0.find(&rest.as_bytes()[..rest.len().min(REACH)])? + name.0.needle().len();
        Reader::new(rest.get(start..)?).plain_between("", "\"")
    }
}

/// Finds one text attribute for [`Decoder::glimpse`].
pub(crate) struct TextFinder(memchr::memmem::Finder<'static>);

impl TextFinder {
    pub(crate) fn new(name: &str) -> Self {
        Self(memchr::memmem::Finder::new(&["\"", name, "\":", OPEN_S].concat()).into_owned())
    }
}

fn element_of(parent: &Value, at: usize) -> Option<Node<'_>> {
    match parent {
        Value::L(list) => list.get(at).map(Node::Value),
        Value::Ss(set) => set.get(at).map(|text| Node::Text(Type::S, text)),
        Value::Ns(set) => set.get(at).map(|text| Node::Text(Type::N, text)),
        Value::Bs(set) => set.get(at).map(Node::Bytes),
        _ => None,
    }
}
