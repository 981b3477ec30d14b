//! serde's `Serializer` over our encoder.

use serde::ser::{self, Error as _, Serialize};

use super::Refused;
use crate::error::{Error, Result};
use crate::value::encoder::{DataMap, ListWriter};
use crate::value::{Builtin, Codec, Encoder, Value};

/// How serde_json hands over a number when its `arbitrary_precision` feature is on.
const EXACT_JSON_NUMBER: &str = "$serde_json::private::Number";

type Written<T = ()> = Result<T, Refused>;

#[inline]
pub(super) fn value<T: Serialize + ?Sized>(value: &T, out: &mut Encoder) -> Result<()> {
    value.serialize(Writer::<false>(out)).map_err(|Refused(error)| error)
}

/// A map key, or the digits of an exact number.
fn text<T: Serialize + ?Sized>(scalar: &T) -> Result<String> {
    match Encoder::to_value(1, |out| {
        scalar.serialize(Writer::<true>(out)).map_err(|Refused(error)| error)
    })? {
        Value::S(text) => Ok(text),
        _ => Err(Error::value("a map's keys must be text, numbers, booleans or unit variants")),
    }
}

/// In a `KEY` a scalar is text, and so free of DynamoDB's limit of 38 digits.
struct Writer<'a, const KEY: bool>(&'a mut Encoder);

impl<'a, const KEY: bool> Writer<'a, KEY> {
    #[inline]
    fn list(self, variant: Option<&'static str>, len: usize) -> Written<List<'a>> {
        variant.map(|variant| self.0.begin_sole(variant)).transpose()?;
        Ok(List { list: self.0.begin_list(len), variant })
    }

    #[inline]
    fn map(self, variant: Option<&'static str>, len: usize) -> Written<Map<'a>> {
        variant.map(|variant| self.0.begin_sole(variant)).transpose()?;
        Ok(Map { map: DataMap::new(self.0.begin_map(len), true), key: String::new(), variant })
    }
}

macro_rules! scalars {
    ($($method:ident: $scalar:ty),*) => {$(
        #[inline]
        fn $method(self, value: $scalar) -> Written {
            match KEY {
                true => self.serialize_str(&value.to_string()),
                false => Ok(Builtin::encode(&value, self.0)?),
            }
        }
    )*};
}

impl<'a, const KEY: bool> ser::Serializer for Writer<'a, KEY> {
    type Ok = ();
    type Error = Refused;
    type SerializeSeq = List<'a>;
    type SerializeTuple = List<'a>;
    type SerializeTupleStruct = List<'a>;
    type SerializeTupleVariant = List<'a>;
    type SerializeMap = Map<'a>;
    type SerializeStruct = Struct<'a>;
    type SerializeStructVariant = Map<'a>;

    scalars! {
        serialize_bool: bool, serialize_char: char, serialize_f32: f32, serialize_f64: f64,
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_i128: i128, serialize_u128: u128
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Written {
        self.0.string(text);
        Ok(())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Written {
        self.0.binary(bytes);
        Ok(())
    }

    fn serialize_unit(self) -> Written {
        self.0.null();
        Ok(())
    }

    fn serialize_none(self) -> Written {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Written {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Written {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        inner: &T,
    ) -> Written {
        if name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return inner.serialize(self);
        }
        // serde_dynamo marks its sets by names that no type can have, and only it can tell them.
        let stored: Value =
            serde_dynamo::to_attribute_value(Newtype(name, inner)).map_err(Refused::custom)?;
        Ok(Builtin::encode(&stored, self.0)?)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        inner: &T,
    ) -> Written {
        Ok(self.0.map(1, |map| map.attribute(variant, |out| value(inner, out)))?)
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Written<List<'a>> {
        self.list(None, len.unwrap_or(0))
    }

    fn serialize_tuple(self, len: usize) -> Written<List<'a>> {
        self.list(None, len)
    }

    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Written<List<'a>> {
        self.list(None, len)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Written<List<'a>> {
        self.list(Some(variant), len)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Written<Map<'a>> {
        self.map(None, len.unwrap_or(0))
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, len: usize) -> Written<Struct<'a>> {
        match name {
            EXACT_JSON_NUMBER => Ok(Struct::ExactNumber(self.0)),
            _ => self.map(None, len).map(Struct::Fields),
        }
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Written<Map<'a>> {
        self.map(Some(variant), len)
    }
}

struct Newtype<'a, T: ?Sized>(&'static str, &'a T);

impl<T: Serialize + ?Sized> Serialize for Newtype<'_, T> {
    fn serialize<S: ser::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(self.0, self.1)
    }
}

#[inline]
fn end_variant(out: &mut Encoder, variant: Option<&str>) -> Written {
    if let Some(variant) = variant {
        out.end_sole(variant);
    }
    Ok(())
}

struct List<'a> {
    list: ListWriter<'a>,
    variant: Option<&'static str>,
}

macro_rules! lists {
    ($($kind:ident: $method:ident),*) => {$(
        impl ser::$kind for List<'_> {
            type Ok = ();
            type Error = Refused;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, element: &T) -> Written {
                Ok(self.list.element(|out| value(element, out))?)
            }

            #[inline]
            fn end(self) -> Written {
                end_variant(self.list.end(), self.variant)
            }
        }
    )*};
}

lists! {
    SerializeSeq: serialize_element, SerializeTuple: serialize_element,
    SerializeTupleStruct: serialize_field, SerializeTupleVariant: serialize_field
}

struct Map<'a> {
    map: DataMap<'a>,
    /// The key whose value comes next.
    key: String,
    variant: Option<&'static str>,
}

impl ser::SerializeMap for Map<'_> {
    type Ok = ();
    type Error = Refused;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        self.key = text(key)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, entry: &T) -> Written {
        Ok(self.map.entry(&self.key, |out| value(entry, out))?)
    }

    #[inline]
    fn end(self) -> Written {
        end_variant(self.map.end()?, self.variant)
    }
}

impl ser::SerializeStructVariant for Map<'_> {
    type Ok = ();
    type Error = Refused;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, field: &T) -> Written {
        Ok(self.map.entry(name, |out| value(field, out))?)
    }

    fn end(self) -> Written {
        ser::SerializeMap::end(self)
    }
}

#[expect(clippy::large_enum_variant, reason = "it lives on the stack, and is nearly always large")]
enum Struct<'a> {
    Fields(Map<'a>),
    ExactNumber(&'a mut Encoder),
}

impl ser::SerializeStruct for Struct<'_> {
    type Ok = ();
    type Error = Refused;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, field: &T) -> Written {
        match self {
            Self::Fields(map) => ser::SerializeStructVariant::serialize_field(map, name, field),
            Self::ExactNumber(out) => Ok(text(field)?.parse().map(|number| out.number(number))?),
        }
    }

    #[inline]
    fn end(self) -> Written {
        match self {
            Self::Fields(map) => ser::SerializeMap::end(map),
            Self::ExactNumber(_) => Ok(()),
        }
    }
}
