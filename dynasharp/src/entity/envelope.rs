//! Tells which entity an item is and whether it has expired, while it is being decoded.

use std::borrow::Cow;

use super::auxiliary::KIND;
use super::guess::Guesser;
use super::loaded::lacks_key;
use super::{EntityMeta, Expiry, IndexMeta, Readable, SetMember};
use crate::error::{Error, Result};
use crate::value::{
    AttributeType, Attributes, Builtin, Codec, Decoder, Encoder, FieldCodec, FieldMeta, Scalar,
};

pub(crate) enum Found<T> {
    Item(Result<T>),
    /// Another entity's, expired, or not wanted.
    Skipped,
}

/// What a read takes on trust.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trust {
    /// An item may lack its discriminator, as in a keys-only index or stream.
    pub(crate) key_shape: bool,
    /// An index projects only part of each item.
    pub(crate) lacks_attributes: bool,
    /// An item need not be the one that its own key addresses.
    pub(crate) key_spelling: bool,
}

impl Trust {
    /// Where an index lacks the attributes that tell an entity, its key must do.
    pub(crate) fn in_partial_index(self, members: &[SetMember]) -> Self {
        let is_untold = |member: &SetMember| member.entity.discriminator.is_none();
        Self { lacks_attributes: members.iter().all(is_untold), ..self }
    }
}

/// The attributes around an item's fields. One envelope serves all items of a reply.
pub struct Envelope<'a> {
    /// The start of the current item.
    start: Option<Decoder<'a>>,
    /// Text attributes noted in passing: the table's keys, the discriminator and an index's keys.
    names: [&'static str; 5],
    texts: [Option<&'a str>; 5],
    watched: usize,
    ttl: Option<(&'static str, Expiry)>,
    expired: bool,
    is_marked: bool,
    pub(crate) trust: Trust,
    /// The index that is read, and whether the item's keys there are known to be up to date.
    pub(super) index: Option<&'static str>,
    pub(crate) has_fresh_keys: bool,
    guesser: Guesser,
}

impl<'a> Envelope<'a> {
    #[inline]
    pub(crate) fn new(members: &[SetMember], expiry: Option<Expiry>) -> Self {
        let mut entities = members.iter().map(|member| member.entity);
        let first = members[0].entity;
        let discriminator = entities.clone().find_map(|entity| entity.discriminator);
        Self {
            start: None,
            names: [
                first.partition.name,
                first.sort.map_or("", |sort| sort.name),
                discriminator.map_or("", |(name, _)| name),
                "",
                "",
            ],
            texts: [None; 5],
            watched: 3,
            ttl: entities.find_map(|entity| entity.ttl).map(|ttl| ttl.name).zip(expiry),
            expired: false,
            is_marked: false,
            trust: Trust::default(),
            index: None,
            has_fresh_keys: false,
            guesser: Guesser::new(members),
        }
    }

    /// Notes one more attribute in passing, for [`watched`](Self::watched).
    pub(crate) fn watch(&mut self, name: &'static str) {
        self.names[3] = name;
        self.watched = self.slot_of(name).unwrap_or(3);
    }

    #[inline]
    pub(crate) fn watched(&self) -> Result<Option<Cow<'a, str>>> {
        self.text_in(Some(self.watched), self.names[3])
    }

    /// Has each item's keys in an index compared with its fields, for [`has_fresh_keys`](Self::has_fresh_keys).
    pub(crate) fn watch_index(&mut self, index: &IndexMeta) {
        (self.index, self.names[4]) = (Some(index.name), index.partition[0].name);
    }

    #[inline(always)]
    fn slot_of(&self, name: &str) -> Option<usize> {
        // Written out, since a constant name then needs no call to compare it.
        match self.names {
            [noted, ..] if noted == name => Some(0),
            [_, noted, ..] if noted == name => Some(1),
            [_, _, noted, ..] if noted == name => Some(2),
            [.., noted, _] if noted == name => Some(3),
            [.., noted] => (noted == name).then_some(4),
        }
    }

    /// Consumes an attribute that is none of the fields.
    #[inline(always)]
    pub fn other(&mut self, name: &str, input: &mut Decoder<'a>) -> Result<()> {
        self.is_marked |= name == KIND;
        let Some(text) = input.borrowed_string() else { return input.skip() };
        if let Some(slot) = self.slot_of(name) {
            self.texts[slot] = Some(text);
        }
        Ok(())
    }

    /// Looks at a field that is a key, without consuming it.
    #[inline(always)]
    pub fn note_key(&mut self, field: &FieldMeta, mut input: Decoder<'a>) {
        if field.form.can_be_misspelled()
            && let Some(slot) = self.slot_of(field.name)
        {
            self.texts[slot] = input.borrowed_string();
        }
    }

    /// Looks at the TTL attribute without consuming it.
    #[inline]
    pub fn note_ttl(&mut self, mut input: Decoder<'a>) {
        if let Some((_, expiry)) = self.ttl {
            self.expired = input.peek().is_ok_and(|tag| tag == AttributeType::N)
                && input.number().is_ok_and(|number| expiry.covers_text(&number));
        }
    }

    pub(crate) fn find(&self, name: &str) -> Result<Option<Decoder<'a>>> {
        self.start.map_or(Ok(None), |start| start.find(name))
    }

    /// An attribute of the current item, if it is there and is text.
    #[inline(always)]
    pub(crate) fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>> {
        self.text_in(self.slot_of(name), name)
    }

    #[inline(always)]
    pub(super) fn text_in(&self, slot: Option<usize>, name: &str) -> Result<Option<Cow<'a, str>>> {
        match slot.and_then(|slot| self.texts[slot]) {
            Some(text) => Ok(Some(Cow::Borrowed(text))),
            None => self.find_text(name),
        }
    }

    #[inline(never)]
    fn find_text(&self, name: &str) -> Result<Option<Cow<'a, str>>> {
        Ok(self.find(name)?.and_then(|mut value| value.string().ok()))
    }

    /// Appends the JSON of the current item's table key.
    #[inline]
    pub(crate) fn write_key(&self, meta: &EntityMeta, out: &mut Vec<u8>) -> Result<()> {
        Encoder::to_json_item(out, |map| {
            for (slot, key) in meta.table_keys().enumerate() {
                if let Some(text) = self.text_in(Some(slot), key.name)? {
                    map.attribute(key.name, |out| Scalar::Text(text).encode(out))?;
                } else {
                    let value = self.find(key.name)?.map(|mut value| Builtin::decode(&mut value));
                    let written = key.write_stored(value.transpose()?.as_ref(), map);
                    written.map_err(|error| error.with_kind(crate::ErrorKind::Decode))?;
                }
            }
            Ok(())
        })
    }

    /// The current item, untyped.
    pub(crate) fn attributes(&self) -> Result<Attributes> {
        self.start.map_or(Ok(Attributes::new()), |mut start| {
            crate::value::dynamic::decode_entries(&mut start)
        })
    }

    /// Passes a field's value, parsed from a key that the item has, to `convert`.
    pub(crate) fn parse_back<T>(
        &self,
        meta: &EntityMeta,
        field: &str,
        convert: impl FnOnce(Scalar<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        for (name, template, segment) in
            meta.source_of(field).into_iter().flat_map(|s| meta.homes_of(s))
        {
            if let Some(key) = self.text(name)? {
                return convert(template.parse(&key, segment)?).map(Some);
            }
        }
        Ok(None)
    }

    /// The value of a `key_only` field.
    pub fn key_field<T>(&self, meta: &EntityMeta, field: &FieldCodec<T>) -> Result<T> {
        self.parse_back(meta, field.meta.name, |scalar| field.parse(scalar))?
            .ok_or_else(|| lacks_key(field.meta.name))
    }

    #[inline]
    fn begin(&mut self, start: Decoder<'a>) {
        self.start = Some(start);
        self.texts = [None; 5];
        (self.expired, self.has_fresh_keys, self.is_marked) = (false, false, false);
    }

    /// Consumes the item, noting only what identifies it.
    fn look(&mut self, input: &mut Decoder<'a>) -> Result<()> {
        let mut entries = input.entries()?;
        while let Some(name) = input.next_entry(&mut entries)? {
            if self.ttl.is_some_and(|(ttl, _)| ttl == name) {
                self.note_ttl(*input);
            }
            self.other(&name, input)?;
        }
        Ok(())
    }

    /// Whether the discriminator is the entity's, or `None` if the item lacks it.
    #[inline(always)]
    pub(super) fn discriminates(&self, meta: &EntityMeta) -> Result<Option<bool>> {
        let Some((name, own)) = meta.discriminator else { return Ok(Some(true)) };
        Ok(self.text(name)?.map(|found| found == own).or(self.trust.key_shape.then_some(true)))
    }

    /// The member that the item at `input` is. Consumes the item.
    pub(crate) fn identify(
        &mut self,
        members: &[SetMember],
        input: &mut Decoder<'a>,
    ) -> Result<Option<usize>> {
        self.begin(*input);
        self.look(input)?;
        for fits in [Self::belongs_to, Self::belongs_despite_shape] {
            for (position, member) in members.iter().enumerate() {
                if fits(self, member.entity)? {
                    return Ok((!self.is_auxiliary(member.entity)?).then_some(position));
                }
            }
        }
        Ok(None)
    }

    /// Consumes one item. An outer error means that the JSON is damaged.
    #[inline(always)]
    pub(crate) fn read<T: Readable>(
        &mut self,
        input: &mut Decoder<'a>,
        mut wanted: impl FnMut(&Self, &'static EntityMeta) -> Result<bool>,
    ) -> Result<Found<T>> {
        let start = *input;
        let mut passes = |envelope: &Self, meta: &'static EntityMeta| match envelope.expired
            && meta.ttl.is_some()
        {
            true => Ok(false),
            false => wanted(envelope, meta),
        };
        // DynamoDB puts the keys anywhere among the attributes, so a look first is a second pass.
        if T::CHECKS_KEYS
            && !self.trust.key_spelling
            && let Some(guess) = self.guesser.guess(T::MEMBERS, input)
            && T::MEMBERS[guess].fields.is_none()
        {
            let meta = T::MEMBERS[guess].entity;
            self.begin(start);
            if let Ok(item) = T::read(guess, input, self)
                && self.discriminates(meta)? == Some(true)
                && (!meta.can_be_ambiguous() || self.belongs_to(meta)?)
                && !((self.is_marked || self.trust.key_shape) && self.is_auxiliary(meta)?)
            {
                return Ok(match passes(self, meta) {
                    Ok(true) => Found::Item(Ok(item)),
                    Ok(false) => Found::Skipped,
                    Err(error) => Found::Item(Err(self.explain(error, meta))),
                });
            }
            *input = start;
        }
        let member = self.identify(T::MEMBERS, input)?;
        self.guesser.learn(member);
        let Some(member) = member else { return Ok(Found::Skipped) };
        let meta = T::MEMBERS[member].entity;
        let item = match (passes(self, meta), meta.discriminator) {
            (Ok(false), _) => return Ok(Found::Skipped),
            (Err(error), _) => Err(error),
            (_, Some((name, _))) if self.discriminates(meta)?.is_none() => {
                Err(Error::decode("the item has the entity's key but no discriminator")
                    .in_field(name))
            }
            _ => T::read(member, &mut { start }, self),
        };
        Ok(Found::Item(item.map_err(|error| self.explain(error, meta))))
    }

    #[cold]
    fn explain(&self, error: Error, meta: &EntityMeta) -> Error {
        let value = |name| Builtin::decode(&mut self.find(name).ok()??).ok();
        let key = meta.table_keys().filter_map(|key| Some((key.name.to_owned(), value(key.name)?)));
        error.in_entity(meta.name).with_key(key.collect())
    }
}
