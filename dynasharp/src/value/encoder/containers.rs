//! Writes maps, lists and sets.

use std::collections::BTreeSet;
use std::ops::Range;

use aws_sdk_dynamodb::primitives::Blob;
use smallvec::SmallVec;

use super::{Encoder, Sink};
use crate::error::{Error, Result};
use crate::value::{AttributeType, Attributes, FieldMeta, MAX_DEPTH, Scalar, Value, json};

impl Encoder {
    /// Builds a whole item.
    #[inline]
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
    #[inline(always)]
    pub(crate) fn to_json_item(
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut MapWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        out.push(b'{');
        Self::to_json(out, 1, |out| write(&mut MapWriter { out, tree: None }))?;
        json::close(out, b'}');
        Ok(())
    }

    /// Writes a set of type `tag`, or NULL for no members. Repeats are dropped unless the members
    /// are known to be `distinct`.
    #[inline]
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
        match &mut self.sink {
            Sink::Json(out) => json::write_string_between(out, "{\"", tag.as_str(), "\":["),
            Sink::Tree(_) if tag == AttributeType::Bs => blobs.reserve_exact(members.len()),
            Sink::Tree(_) => texts.reserve_exact(members.len()),
        }
        let is_tree = matches!(self.sink, Sink::Tree(_));
        for member in members {
            let member = member?;
            if !distinct && !seen.insert(member.clone().into_text()?) {
                continue;
            }
            let mut push = |text: &str| match &mut self.sink {
                Sink::Json(out) => json::write_string_between(out, "\"", text, "\","),
                Sink::Tree(_) => texts.push(text.to_owned()),
            };
            match member {
                Scalar::Bytes(bytes) if is_tree => blobs.push(Blob::new(bytes)),
                Scalar::Bytes(bytes) => push(&base64_simd::STANDARD.encode_to_string(bytes)),
                other => other.with_text(push)?,
            }
        }
        self.put(
            |out| end(out, b']'),
            || match tag {
                AttributeType::Ss => Value::Ss(texts),
                AttributeType::Ns => Value::Ns(texts),
                _ => Value::Bs(blobs),
            },
        );
        Ok(())
    }

    /// Starts a map or list, and gives the tree's container for it.
    #[inline(always)]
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
    fn json(&self) -> &[u8] {
        if let Sink::Json(out) = &self.sink { out } else { &[] }
    }

    #[inline(always)]
    fn check_depth(&self) -> Result<()> {
        match self.depth {
            ..=MAX_DEPTH => Ok(()),
            _ => Err(Error::value("the value nests deeper than 32 levels")),
        }
    }

    #[inline(always)]
    pub(crate) fn begin_map(&mut self, capacity: usize) -> MapWriter<'_> {
        let tree = self.begin(b"{\"M\":{", || Attributes::with_capacity(capacity));
        MapWriter { out: self, tree }
    }

    #[inline(always)]
    pub(crate) fn begin_list(&mut self, capacity: usize) -> ListWriter<'_> {
        let tree = self.begin(b"{\"L\":[", || Vec::with_capacity(capacity));
        ListWriter { out: self, tree, len: 0 }
    }

    #[inline]
    pub fn map(
        &mut self,
        capacity: usize,
        write: impl FnOnce(&mut MapWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut map = self.begin_map(capacity);
        write(&mut map)?;
        map.end();
        Ok(())
    }

    #[inline]
    pub fn list(
        &mut self,
        len: usize,
        mut write: impl FnMut(usize, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut list = self.begin_list(len);
        (0..len).try_for_each(|index| list.element(|out| write(index, out)))?;
        list.end();
        Ok(())
    }

    /// Starts a map whose one entry's value is written next, before [`end_sole`](Self::end_sole).
    pub(crate) fn begin_sole(&mut self, name: &str) -> Result<()> {
        self.begin(b"{\"M\":{", || ());
        if let Sink::Json(out) = &mut self.sink {
            json::write_string_between(out, "\"", name, "\":");
        }
        self.check_depth()
    }

    pub(crate) fn end_sole(&mut self, name: &str) {
        let tree = matches!(self.sink, Sink::Tree(_))
            .then(|| Attributes::from([(name.to_owned(), self.take())]));
        MapWriter { out: self, tree }.end();
    }
}

#[inline(always)]
fn end(out: &mut Vec<u8>, bracket: u8) {
    json::close(out, bracket);
    out.extend_from_slice(b"},");
}

/// Takes the elements of one list.
pub(crate) struct ListWriter<'a> {
    out: &'a mut Encoder,
    tree: Option<Vec<Value>>,
    len: usize,
}

impl<'a> ListWriter<'a> {
    #[inline(always)]
    pub(crate) fn element(&mut self, write: impl FnOnce(&mut Encoder) -> Result<()>) -> Result<()> {
        let written = self.out.check_depth().and_then(|()| write(self.out));
        written.map_err(|error| error.in_element(self.len))?;
        self.len += 1;
        if let Some(list) = &mut self.tree {
            list.push(self.out.take());
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn end(self) -> &'a mut Encoder {
        self.out.depth -= 1;
        self.out.put(|out| end(out, b']'), || Value::L(self.tree.unwrap_or_default()));
        self.out
    }
}

/// Takes the entries of one map or item.
pub struct MapWriter<'a> {
    out: &'a mut Encoder,
    tree: Option<Attributes>,
}

impl<'a> MapWriter<'a> {
    /// Writes an entry whose name is data, and so stays out of error text.
    #[inline]
    pub(crate) fn entry(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        if name.is_empty() || name.len() > 65_535 {
            return Err(Error::value("a map key or attribute name must have 1 to 65,535 bytes"));
        }
        self.unblamed(name, write).map_err(Error::in_entry)
    }

    /// Writes an entry whose name comes from the code.
    #[inline(always)]
    pub fn attribute(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        self.unblamed(name, write).map_err(|error| error.in_field(name))
    }

    /// Writes a string that `compose` appends, piece by piece. Its errors say where they are.
    #[inline(always)]
    pub(crate) fn composed_string(
        &mut self,
        name: &str,
        compose: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.unblamed(
            name,
            #[inline(always)]
            |out| out.composed_string(compose),
        )
    }

    #[inline(always)]
    fn unblamed(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        if let Sink::Json(out) = &mut self.out.sink {
            json::write_string_between(out, "\"", name, "\":");
        }
        self.value(name, write)
    }

    #[inline(always)]
    pub(crate) fn field(
        &mut self,
        field: &FieldMeta,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        if let Sink::Json(out) = &mut self.out.sink {
            out.extend_from_slice(field.quoted.as_bytes());
        }
        self.value(field.name, write).map_err(|error| error.in_field(field.name))
    }

    #[inline(always)]
    fn value(&mut self, name: &str, write: impl FnOnce(&mut Encoder) -> Result<()>) -> Result<()> {
        fn insert(map: &mut Attributes, name: &str, out: &mut Encoder) {
            map.insert(name.to_owned(), out.take());
        }
        self.out.check_depth()?;
        write(self.out)?;
        if let Some(map) = &mut self.tree {
            insert(map, name, self.out);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn end(self) -> &'a mut Encoder {
        self.out.depth -= 1;
        self.out.put(|out| end(out, b'}'), || Value::M(self.tree.unwrap_or_default()));
        self.out
    }
}

/// A map whose names are data. Where its source may give one twice, which would lose an entry, that
/// is an error.
pub(crate) struct DataMap<'a> {
    map: MapWriter<'a>,
    may_repeat: bool,
    /// Where each name is in the JSON.
    names: SmallVec<[Range<usize>; 8]>,
}

impl<'a> DataMap<'a> {
    #[inline]
    pub(crate) fn new(map: MapWriter<'a>, may_repeat: bool) -> Self {
        Self { map, may_repeat, names: SmallVec::new() }
    }

    #[inline]
    pub(crate) fn entry(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        let start = self.map.out.json().len();
        self.map.entry(name, |out| {
            if self.may_repeat {
                self.names.push(start..out.json().len());
            }
            write(out)
        })
    }

    pub(crate) fn end(mut self) -> Result<&'a mut Encoder> {
        let repeats = match &self.map.tree {
            Some(tree) => tree.len() < self.names.len(),
            None => {
                let json = self.map.out.json();
                let name = |place: &Range<usize>| (place.len(), &json[place.clone()]);
                self.names.sort_unstable_by_key(name);
                self.names.array_windows().any(|[a, b]| name(a) == name(b))
            }
        };
        match repeats {
            true => Err(Error::value("two keys of the map have the same stored form")),
            false => Ok(self.map.end()),
        }
    }
}
