//! Walks through a map whose names are known in advance.
//!
//! Derived code hashes a name's first bytes, and compares the JSON with the one name that it then
//! expects. Searching for each name's end would make every step wait for the one before it.

use std::borrow::Cow;

use super::containers::Walk;
use super::{Decoder, Entries, Node};
use crate::error::Result;

/// Progress through a struct's map.
pub struct FieldCursor<'a> {
    entries: Entries<'a>,
    state: State,
    name: Cow<'a, str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Opened,
    /// The JSON is at a name.
    Unread,
    /// The name is in `name`, since it is oddly spelled or in the SDK's map.
    Read,
    /// It has only now been read, and must be offered again.
    Missed,
}

/// The first four bytes of `name":{`. The derive works out the same for each field.
fn head_of(name: &str) -> u32 {
    u32::from_le_bytes(name.as_bytes().first_chunk().copied().unwrap_or_else(|| {
        let mut bytes = name.bytes().chain(*b"\":{");
        std::array::from_fn(|_| bytes.next().unwrap_or(0))
    }))
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub fn fields(&mut self) -> Result<FieldCursor<'a>> {
        Ok(FieldCursor { entries: self.entries()?, state: State::Opened, name: Cow::Borrowed("") })
    }

    /// Moves to the next attribute, and gives the head of its name. The caller must consume the
    /// value after [`is_at`](Self::is_at), or else call [`skip_field`](Self::skip_field).
    #[inline(always)]
    pub fn next_field(&mut self, cursor: &mut FieldCursor<'a>) -> Result<Option<u32>> {
        let is_at_name = match (cursor.state, &mut cursor.entries.0) {
            (State::Unread, _) if self.json.eat(",") => true,
            (State::Unread, _) if self.json.eat("}") => {
                return self.leave(&cursor.entries).map(|()| None);
            }
            (State::Opened, Walk::Json { first, .. }) if self.json.rest().starts_with('"') => {
                (cursor.state, *first) = (State::Unread, false);
                true
            }
            _ => false,
        };
        if !is_at_name {
            return Ok(self.read_name(cursor)?.then(|| head_of(&cursor.name)));
        }
        Ok(Some(match self.json.rest().as_bytes().first_chunk::<5>() {
            Some([_quote, head @ ..]) => u32::from_le_bytes(*head),
            None => 0,
        }))
    }

    /// False at the end of the map.
    fn read_name(&mut self, cursor: &mut FieldCursor<'a>) -> Result<bool> {
        if std::mem::replace(&mut cursor.state, State::Read) == State::Missed {
            return Ok(true);
        }
        Ok(self.next_entry(&mut cursor.entries)?.map(|name| cursor.name = name).is_some())
    }

    /// Whether the attribute has this name, whose JSON with its colon is `quoted`.
    #[inline(always)]
    pub fn is_at(&mut self, cursor: &FieldCursor<'a>, name: &str, quoted: &str) -> bool {
        if cursor.state == State::Unread { self.json.eat(quoted) } else { cursor.name == name }
    }

    /// Passes over an attribute that matched no name, unless its spelling may be the reason.
    pub fn skip_field(&mut self, cursor: &mut FieldCursor<'a>) -> Result<()> {
        if cursor.state != State::Unread {
            return self.skip();
        }
        let mut ahead = self.json;
        if ahead.plain_between("\"", "\":").is_some() && ahead.rest().starts_with('{') {
            self.json = ahead;
            return self.skip();
        }
        (cursor.name, cursor.state) = (self.json.string()?, State::Missed);
        self.json.expect(":")
    }

    /// The position before a map that has been read to its end.
    #[inline(always)]
    pub fn before(&self, cursor: &FieldCursor<'a>) -> Self {
        match cursor.entries.0 {
            Walk::Json { start, wrapped, .. } => Self {
                json: start,
                node: if wrapped { Node::Json } else { Node::JsonItem },
                depth: self.depth,
            },
            Walk::Tree(map, _) => Self { node: Node::Item(map), ..*self },
        }
    }
}
