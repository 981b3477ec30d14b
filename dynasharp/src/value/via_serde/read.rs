//! serde's `Deserializer` over our decoder.

use std::borrow::Cow;
use std::marker::PhantomData;

use serde::de::value::CowStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::Refused;
use crate::error::{Error, Result};
use crate::value::decoder::{Elements, Entries};
use crate::value::primitives::{decode_bytes, parse_number};
use crate::value::{AttributeType as Type, Builtin, Codec, Decoder, Number, Scalar};

type Read<T> = Result<T, Refused>;

/// The value, and the numbers in it that an `f64` would have changed. A `stand_in` replaces those.
pub(super) fn value<T: DeserializeOwned>(
    input: &mut Decoder<'_>,
    stand_in: Option<i64>,
) -> Result<(T, Vec<Number>)> {
    let mut reader =
        Reader { input: *input, is_past: false, damage: None, at_risk: Vec::new(), stand_in };
    let value = reader.value(PhantomData).map_err(|Refused(error)| error);
    let value = reader.damage.map_or(value, Err)?;
    *input = reader.input;
    Ok((value, reader.at_risk))
}

struct Reader<'de> {
    input: Decoder<'de>,
    /// Whether the value has been read to its end.
    is_past: bool,
    /// What is wrong with the JSON itself, which no type may swallow.
    damage: Option<Error>,
    at_risk: Vec<Number>,
    stand_in: Option<i64>,
}

impl<'de> Reader<'de> {
    /// Reads one value and moves past it, even for a type that ignores it or swallows an error.
    #[inline]
    fn value<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        let start = self.input;
        self.is_past = false;
        let value = seed.deserialize(&mut *self);
        if !self.is_past {
            self.input = start;
            self.step(Decoder::skip);
        }
        value
    }

    /// Moves through the JSON. `None` once it has proved damaged, which ends every list and map.
    #[inline(always)]
    fn step<T>(&mut self, step: impl FnOnce(&mut Decoder<'de>) -> Result<T>) -> Option<T> {
        if self.damage.is_some() {
            return None;
        }
        step(&mut self.input).map_err(|error| self.damage = Some(error)).ok()
    }

    #[inline(always)]
    fn whole<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        let result = read(self);
        self.is_past = result.is_ok();
        result
    }

    /// Notes the number at hand if an `f64` would change it, and then passes over it for any stand-in.
    fn watch_number(&mut self) -> Result<Option<i64>> {
        let text = { self.input }.number()?;
        // An `f64` keeps any 15 digits.
        if text.len() > 15 {
            let exact = parse_number(&text)?;
            let float = text.parse::<f64>().map(|float| float.to_string());
            if float != Ok(exact.to_string()) {
                self.at_risk.push(exact);
                return self
                    .stand_in
                    .map(|stand_in| self.input.skip().map(|()| stand_in))
                    .transpose();
            }
        }
        Ok(None)
    }

    fn any_number<V: Visitor<'de>>(&mut self, visitor: V) -> Read<V::Value> {
        if let Some(stand_in) = self.watch_number()? {
            return visitor.visit_i64(stand_in);
        }
        let number = Scalar::Decimal(Builtin::decode(&mut self.input)?);
        match (number.to_integer(), number.to_integer()) {
            (Some(signed), _) => visitor.visit_i64(signed),
            (_, Some(unsigned)) => visitor.visit_u64(unsigned),
            _ => visitor.visit_f64(Builtin::from_scalar(number)?),
        }
    }
}

macro_rules! scalars {
    ($($method:ident: $visit:ident $($watch:ident)?),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
            self.whole(|this| {
                $(if let Some(stand_in) = this.$watch()? {
                    return visitor.visit_i64(stand_in);
                })?
                visitor.$visit(Builtin::decode(&mut this.input)?)
            })
        }
    )*};
}

macro_rules! aliases {
    ($($method:ident($($ignored:ty),*) => $target:ident;)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* visitor: V) -> Read<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Refused;

    scalars! {
        deserialize_bool: visit_bool, deserialize_char: visit_char,
        deserialize_i8: visit_i8, deserialize_i16: visit_i16, deserialize_i32: visit_i32,
        deserialize_u8: visit_u8, deserialize_u16: visit_u16, deserialize_u32: visit_u32,
        deserialize_i64: visit_i64, deserialize_i128: visit_i128,
        deserialize_u64: visit_u64, deserialize_u128: visit_u128,
        deserialize_f32: visit_f32 watch_number, deserialize_f64: visit_f64 watch_number
    }

    aliases! {
        deserialize_string() => deserialize_str;
        deserialize_identifier() => deserialize_str;
        deserialize_bytes() => deserialize_byte_buf;
        deserialize_unit_struct(&'static str) => deserialize_unit;
        deserialize_tuple(usize) => deserialize_seq;
        deserialize_tuple_struct(&'static str, usize) => deserialize_seq;
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.input.peek()? {
            Type::S => self.deserialize_str(visitor),
            Type::N => self.whole(|this| this.any_number(visitor)),
            Type::B => self.deserialize_byte_buf(visitor),
            Type::Bool => self.deserialize_bool(visitor),
            Type::Null => self.deserialize_unit(visitor),
            Type::M => self.deserialize_map(visitor),
            Type::L | Type::Ss | Type::Ns | Type::Bs => self.deserialize_seq(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.whole(|this| visit_text(this.input.string()?, visitor))
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.whole(|this| visitor.visit_byte_buf(decode_bytes(&mut this.input)?))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.whole(|this| match this.input.null()? {
            true => visitor.visit_unit(),
            false => Err(this.input.unexpected(Type::Null).into()),
        })
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.input.null()? {
            true => self.whole(|_| visitor.visit_none()),
            false => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.whole(|reader| {
            let elements = Some(reader.input.elements(Type::L)?);
            let mut list = List { reader, elements, len: 0 };
            let value = visitor.visit_seq(&mut list)?;
            if let Some(unread) = &mut list.elements {
                list.reader.input.end_elements(unread)?;
            }
            Ok(value)
        })
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.whole(|reader| {
            let mut map = Map::open(reader)?;
            let value = visitor.visit_map(&mut map)?;
            map.end().map(|()| value)
        })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        match self.input.peek()? {
            Type::L => self.deserialize_seq(visitor),
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        self.whole(|reader| {
            if reader.input.peek()? == Type::S {
                return visitor.visit_enum(CowStrDeserializer::new(reader.input.string()?));
            }
            let mut map = Map::open(reader)?;
            let value = visitor.visit_enum(&mut map)?;
            map.end().map(|()| value)
        })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_unit()
    }
}

#[inline]
fn visit_text<'de, V: Visitor<'de>>(text: Cow<'de, str>, visitor: V) -> Read<V::Value> {
    match text {
        Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
        Cow::Owned(text) => visitor.visit_string(text),
    }
}

struct List<'r, 'de> {
    reader: &'r mut Reader<'de>,
    /// `None` past the end.
    elements: Option<Elements<'de>>,
    len: usize,
}

impl<'de> de::SeqAccess<'de> for List<'_, 'de> {
    type Error = Refused;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let Some(elements) = &mut self.elements else { return Ok(None) };
        if self.reader.step(|input| input.next_element(elements)) != Some(true) {
            self.elements = None;
            return Ok(None);
        }
        self.len += 1;
        let element = self.reader.value(seed);
        element.map(Some).map_err(|Refused(error)| error.in_element(self.len - 1).into())
    }
}

struct Map<'r, 'de> {
    reader: &'r mut Reader<'de>,
    /// `None` past the end.
    entries: Option<Entries<'de>>,
    /// Whether the last name's value has yet to be read.
    is_at_value: bool,
}

impl<'r, 'de> Map<'r, 'de> {
    #[inline]
    fn open(reader: &'r mut Reader<'de>) -> Read<Self> {
        Ok(Self { entries: Some(reader.input.entries()?), is_at_value: false, reader })
    }

    #[inline]
    fn next_name(&mut self) -> Option<Cow<'de, str>> {
        let entries = self.entries.as_mut()?;
        if self.is_at_value {
            self.reader.step(Decoder::skip);
        }
        let name = self.reader.step(|input| input.next_entry(entries)).flatten();
        self.is_at_value = name.is_some();
        if name.is_none() {
            self.entries = None;
        }
        name
    }

    #[inline]
    fn at_value(&mut self) -> &mut Reader<'de> {
        self.is_at_value = false;
        self.reader
    }

    #[inline]
    fn end(&mut self) -> Read<()> {
        match self.next_name() {
            None => Ok(()),
            Some(_) => Err(Error::decode("the map has more entries than its type takes").into()),
        }
    }
}

impl<'de> de::MapAccess<'de> for Map<'_, 'de> {
    type Error = Refused;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        self.next_name().map(|name| seed.deserialize(Key(name))).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        self.at_value().value(seed).map_err(|Refused(error)| error.in_entry().into())
    }
}

impl<'de> de::EnumAccess<'de> for &mut Map<'_, 'de> {
    type Error = Refused;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<(S::Value, Self)> {
        let variant = de::MapAccess::next_key_seed(self, seed)?;
        Ok((variant.ok_or_else(|| Error::decode("the map names no variant"))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Map<'_, 'de> {
    type Error = Refused;

    fn unit_variant(self) -> Read<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<S::Value> {
        self.at_value().value(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Read<V::Value> {
        self.at_value().deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        self.at_value().deserialize_map(visitor)
    }
}

/// A map's key, which is text whatever its Rust type.
struct Key<'de>(Cow<'de, str>);

macro_rules! parsed_keys {
    ($($method:ident: $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
            visitor.$visit(self.0.parse().map_err(|_| Scalar::unfit("the type of the map's keys"))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = Refused;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visit_text(self.0, visitor)
    }

    parsed_keys! {
        deserialize_bool: visit_bool, deserialize_f32: visit_f32, deserialize_f64: visit_f64,
        deserialize_i8: visit_i8, deserialize_i16: visit_i16, deserialize_i32: visit_i32,
        deserialize_u8: visit_u8, deserialize_u16: visit_u16, deserialize_u32: visit_u32,
        deserialize_i64: visit_i64, deserialize_i128: visit_i128,
        deserialize_u64: visit_u64, deserialize_u128: visit_u128
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_enum(CowStrDeserializer::new(self.0))
    }

    forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct
        identifier ignored_any
    }
}
