//! What a failed batch left undone.

use std::collections::HashMap;
use std::sync::OnceLock;

use aws_sdk_dynamodb::types::AttributeValue;

use crate::debug::opaque_debug;

type Attributes = HashMap<String, AttributeValue>;

/// What a failed batch left undone: see [`Error::unwritten`](super::Error::unwritten).
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Unwritten {
    /// The keys of puts and deletes that were not applied.
    pub not_written: KeyList,
    /// The keys of those that may or may not have been.
    pub unknown: KeyList,
    /// The number of inputs that had no valid key, and so are in neither list.
    pub invalid_keys: usize,
    /// Whether a stream was left unread. What it had not yielded was not written either.
    pub stream_unread: bool,
}

/// Items' keys, held as their text. It dereferences to a `Vec` of them, which takes some 500 bytes a
/// key from then on; [`len`](Self::len) and [`each`](Self::each) take none.
///
/// ```
/// fn report(error: &dynasharp::Error) {
///     for key in error.unwritten().iter().flat_map(|left| left.not_written.each()) {
///         println!("{:?}", key["pk"]);
///     }
/// }
/// ```
#[derive(Clone)]
pub struct KeyList {
    /// A line for each key.
    json: Vec<u8>,
    len: usize,
    parse: fn(&[u8]) -> Attributes,
    parsed: OnceLock<Vec<Attributes>>,
}

opaque_debug! {
    [] Unwritten;
    [] KeyList;
}

impl Default for KeyList {
    fn default() -> Self {
        Self { json: Vec::new(), len: 0, parse: |_| Attributes::new(), parsed: OnceLock::new() }
    }
}

impl KeyList {
    pub(crate) fn push(&mut self, key: &[u8], parse: fn(&[u8]) -> Attributes) {
        self.json.extend(key.iter().chain(b"\n"));
        (self.len, self.parse) = (self.len + 1, parse);
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The keys, made one at a time.
    pub fn each(&self) -> impl Iterator<Item = Attributes> {
        self.json.split(|byte| *byte == b'\n').take(self.len).map(self.parse)
    }
}

impl std::ops::Deref for KeyList {
    type Target = Vec<Attributes>;

    fn deref(&self) -> &Vec<Attributes> {
        self.parsed.get_or_init(|| self.each().collect())
    }
}

impl<'a> IntoIterator for &'a KeyList {
    type Item = &'a Attributes;
    type IntoIter = std::slice::Iter<'a, Attributes>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> PartialEq<T> for KeyList
where
    Vec<Attributes>: PartialEq<T>,
{
    fn eq(&self, other: &T) -> bool {
        **self == *other
    }
}
