//! Codecs of containers, each written once over its content's codec.

use std::any::Any;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::sync::Arc;

use super::encoder::DataMap;
use super::kind::{self, Kind};
use super::primitives::decode_bytes;
use super::spellings::check_listed;
use super::{
    AsNewtype, AttributeType as Type, Builtin, Class, Codec, Decoder, DynamoValue, Encoder, Form,
    Native, Newtype, Scalar, Shape, Spellings,
};
use crate::error::{Error, Result};

/// Applies the codec `C` to the content of an option, list, set or map.
pub struct Each<C>(PhantomData<C>);

/// Applies one codec to a map's keys and another to its values.
pub struct MapOf<KC, VC>(PhantomData<(KC, VC)>);

#[diagnostic::do_not_recommend]
impl<T: DynamoValue> DynamoValue for Option<T> {
    type Codec = Each<Native>;
}

impl<T: 'static, C: Codec<T>> Codec<Option<T>> for Each<C> {
    type Kind = kind::Maybe<C::Kind>;
    const FORM: Form = Form { optional: true, omissible: true, byte: false, ..C::FORM }.or_flaw(
        match (C::FORM.optional, C::FORM.omissible) {
            (true, _) => Some("`Some(None)` would read back as `None`; use one `Option` or an enum"),
            (_, true) => Some("an empty set is stored as nothing, so `Some` of it would read back as `None`; use the set without `Option`"),
            _ => None,
        },
    );

    #[inline]
    fn encode(value: &Option<T>, out: &mut Encoder) -> Result<()> {
        let Some(value) = value else {
            out.null();
            return Ok(());
        };
        C::encode(value, out)?;
        if C::FORM.tag.is_none() && out.wrote_null() {
            return Err(Error::value("`Some` of a null value would read back as `None`"));
        }
        Ok(())
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<Option<T>> {
        if input.null()? { Ok(None) } else { C::decode(input).map(Some) }
    }

    fn missing() -> Option<Option<T>> {
        Some(None)
    }

    fn is_absent(value: &Option<T>) -> bool {
        value.is_none()
    }

    fn to_scalar(value: &Option<T>) -> Result<Scalar<'_>> {
        value.as_ref().map_or(Ok(Scalar::Absent), C::to_scalar)
    }

    fn to_bound(value: &Option<T>) -> Result<Scalar<'_>> {
        value.as_ref().map_or(Ok(Scalar::Absent), C::to_bound)
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<Option<T>> {
        if scalar == Scalar::Absent { Ok(None) } else { C::from_scalar(scalar).map(Some) }
    }

    fn shape() -> Shape {
        C::shape()
    }
}

#[inline(always)]
fn decode_member<T, C: Codec<T>>(input: &mut Decoder<'_>) -> Result<T> {
    let mut start = *input;
    let member = C::decode(input)?;
    // Only mixed case is unlisted, so most members need no closer look.
    if const { matches!(C::FORM.spellings, Spellings::Few(_)) && C::FORM.marks.is_some() }
        && let Ok(text) = start.string()
        && text.bytes().any(|byte| byte.is_ascii_uppercase())
    {
        check_listed::<T, C>(&text, &member)?;
    }
    Ok(member)
}

#[inline]
fn decode_each<T, C: Codec<T>>(input: &mut Decoder<'_>, expected: Type) -> Result<Vec<T>> {
    if input.null()? {
        return Ok(Vec::new());
    }
    let mut elements = input.elements(expected)?;
    if !input.next_element(&mut elements)? {
        return Ok(Vec::new());
    }
    // A list keeps its spare room, and a set does not.
    let usual_len = if expected == Type::L { 4 } else { 24 };
    let mut out = Vec::with_capacity(elements.len_hint().unwrap_or(usual_len));
    loop {
        out.push(decode_member::<T, C>(input).map_err(|error| error.in_element(out.len()))?);
        if !input.next_element(&mut elements)? {
            return Ok(out);
        }
    }
}

#[inline]
pub(super) fn decode_list<T, C: Codec<T>>(input: &mut Decoder<'_>) -> Result<Vec<T>> {
    decode_each::<T, C>(input, Type::L)
}

/// `bytes` as a `Vec<T>`, where `T` is `u8`.
fn from_bytes<T: 'static>(bytes: Vec<u8>) -> Result<Vec<T>> {
    let mut slot = Some(bytes);
    let cast = (&mut slot as &mut dyn Any).downcast_mut::<Option<Vec<T>>>();
    cast.and_then(Option::take).ok_or_else(|| Scalar::unfit("a list"))
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty: $from_vec:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: DynamoValue + $($generics)*> DynamoValue for $list {
            type Codec = Each<Native>;
        }

        impl<C: Codec<T>, T: 'static + $($generics)*> Codec<$list> for Each<C> {
            type Kind = <C::Kind as Kind>::Many<T, C>;
            const FORM: Form = match C::FORM.byte {
                true => Form::new(Type::B, Class::Bytes),
                false => Form::new(Type::L, Class::Other).or_flaw(C::FORM.flaw),
            };

            #[inline]
            fn encode(list: &$list, out: &mut Encoder) -> Result<()> {
                if C::FORM.byte {
                    return Self::to_scalar(list)?.encode(out);
                }
                let mut elements = list.iter();
                out.list(list.len(), |_, out| elements.next().map_or(Ok(()), |e| C::encode(e, out)))
            }

            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Result<$list> {
                Ok($from_vec(match C::FORM.byte {
                    true => from_bytes(decode_bytes(input)?)?,
                    false => decode_list::<T, C>(input)?,
                }))
            }

            fn missing() -> Option<$list> {
                Some($from_vec(Vec::new()))
            }

            fn to_scalar<'a>(list: &'a $list) -> Result<Scalar<'a>> {
                if let Some(bytes) = (list as &dyn Any).downcast_ref::<Vec<u8>>() {
                    return Ok(Scalar::Bytes(bytes.into()));
                }
                let bytes = list.iter().map(|byte| (byte as &dyn Any).downcast_ref::<u8>().copied());
                let bytes: Option<Vec<u8>> = bytes.collect();
                Ok(Scalar::Bytes(bytes.ok_or_else(|| Error::value("a list is not a key"))?.into()))
            }

            fn from_scalar(scalar: Scalar<'_>) -> Result<$list> {
                match scalar {
                    Scalar::Bytes(bytes) => from_bytes(bytes.into_owned()).map($from_vec),
                    _ => Err(Scalar::unfit("bytes")),
                }
            }

            fn shape() -> Shape {
                match C::FORM.byte {
                    true => Shape::Leaf(Form::new(Type::B, Class::Bytes)),
                    false => Shape::List(C::shape),
                }
            }
        }

        )*};
}

lists! {
    [Sized] Vec<T>: Vec::from;
    [Sized] VecDeque<T>: VecDeque::from;
    [Sized] LinkedList<T>: LinkedList::from_iter;
    [Sized] Box<[T]>: Vec::into_boxed_slice;
    [Sized] Arc<[T]>: Arc::from;
    [Clone] Cow<'static, [T]>: Cow::Owned;
}

#[diagnostic::do_not_recommend]
impl<T: DynamoValue, const N: usize> DynamoValue for [T; N] {
    type Codec = Each<Native>;
}

fn fixed<T, const N: usize>(elements: Vec<T>) -> Result<[T; N]> {
    elements.try_into().map_err(|_| Scalar::unfit("the length of the array"))
}

impl<T: 'static, C: Codec<T>, const N: usize> Codec<[T; N]> for Each<C> {
    // No list operations, since they would change the length.
    type Kind = <<C::Kind as Kind>::Many<T, C> as Kind>::Converted;
    const FORM: Form = <Self as Codec<Vec<T>>>::FORM;

    fn encode(array: &[T; N], out: &mut Encoder) -> Result<()> {
        match C::FORM.byte {
            true => Self::to_scalar(array)?.encode(out),
            false => out.list(N, |index, out| C::encode(&array[index], out)),
        }
    }

    fn decode(input: &mut Decoder<'_>) -> Result<[T; N]> {
        fixed(Self::decode(input)?)
    }

    fn to_scalar(array: &[T; N]) -> Result<Scalar<'_>> {
        let bytes = (array as &dyn Any).downcast_ref::<[u8; N]>();
        Ok(Scalar::Bytes(bytes.ok_or_else(|| Error::value("an array is not a key"))?.into()))
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<[T; N]> {
        fixed(Self::from_scalar(scalar)?)
    }

    fn shape() -> Shape {
        <Self as Codec<Vec<T>>>::shape()
    }
}

const fn set_form(member: Form) -> Form {
    let tag = match member.tag {
        Some(tag) if !member.omissible => tag.set(),
        _ => None,
    };
    let flaw = match tag {
        None => Some("a DynamoDB set holds only text, numbers, bytes or times; use a `Vec`"),
        Some(_) => member.flaw,
    };
    Form { tag, omissible: true, flaw, ..Form::ANY }
}

macro_rules! sets {
    ($($set:ty where [$($bounds:tt)*] $($hasher:ident)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: DynamoValue + $($bounds)*, $($hasher: BuildHasher + Default + 'static)?> DynamoValue for $set {
            type Codec = Each<Native>;
        }

        impl<C: Codec<T>, T: 'static + $($bounds)*, $($hasher: BuildHasher + Default)?> Codec<$set> for Each<C> {
            type Kind = kind::Set<T, C>;
            const FORM: Form = set_form(C::FORM);

            fn encode(set: &$set, out: &mut Encoder) -> Result<()> {
                let tag = <Self as Codec<$set>>::FORM.tag.unwrap_or(Type::Ss);
                out.set(tag, !C::FORM.lossy, set.iter().map(C::to_scalar))
            }

            fn decode(input: &mut Decoder<'_>) -> Result<$set> {
                let tag = <Self as Codec<$set>>::FORM.tag.unwrap_or(Type::Ss);
                // Sets are built faster in bulk.
                decode_each::<T, C>(input, tag).map(<$set>::from_iter)
            }

            fn missing() -> Option<$set> {
                Some(Default::default())
            }

            fn is_absent(set: &$set) -> bool {
                set.is_empty()
            }

            fn shape() -> Shape {
                Shape::Set(C::shape)
            }
        }
    )*};
}

sets! {
    BTreeSet<T> where [Ord];
    HashSet<T, S> where [Hash + Eq] S;
}

const fn map_form(key: Form, value: Form) -> Form {
    let flaw = match key.class {
        Class::Other => Some("a map's keys must be text, numbers, unit enums or ids"),
        _ if key.optional => Some("a map's keys cannot be optional"),
        _ => value.flaw,
    };
    Form::new(Type::M, Class::Other).or_flaw(flaw)
}

macro_rules! maps {
    ($($map:ty where [$($bounds:tt)*] $($hasher:ident)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<K: DynamoValue + $($bounds)*, V: DynamoValue, $($hasher: BuildHasher + Default + 'static)?> DynamoValue for $map {
            type Codec = Each<Native>;
        }

        maps!(@codec $map, [$($bounds)*], [$($hasher)?], [KC: Codec<K>,], MapOf<KC, VC>, KC);
        maps!(@codec $map, [DynamoValue + $($bounds)*], [$($hasher)?], [], Each<VC>, Native);
    )*};
    (@codec $map:ty, [$($bounds:tt)*], [$($hasher:ident)?], [$($extra:tt)*], $codec:ty, $keys:ty) => {
        impl<$($extra)* VC: Codec<V>, K: 'static + $($bounds)*, V: 'static, $($hasher: BuildHasher + Default)?> Codec<$map> for $codec {
            type Kind = kind::Map<K, $keys, V, VC>;
            const FORM: Form = map_form(<$keys as Codec<K>>::FORM, VC::FORM);

            fn encode(map: &$map, out: &mut Encoder) -> Result<()> {
                encode_map::<K, $keys, V, VC>(map.iter(), out)
            }

            fn decode(input: &mut Decoder<'_>) -> Result<$map> {
                let mut map = <$map>::default();
                decode_map::<K, $keys, V, VC>(input, |key, value| map.insert(key, value))?;
                Ok(map)
            }

            fn missing() -> Option<$map> {
                Some(Default::default())
            }

            fn shape() -> Shape {
                Shape::Map { keys: <$keys as Codec<K>>::shape, values: VC::shape, respell: respell_key::<K, $keys> }
            }
        }
    };
}

maps! {
    BTreeMap<K, V> where [Ord];
    HashMap<K, V, S> where [Hash + Eq] S;
}

fn decode_key<K, KC: Codec<K>>(text: Cow<'_, str>) -> Result<K> {
    Scalar::from_text(text, KC::FORM.class).and_then(KC::from_scalar)
}

pub(crate) fn respell_key<K, KC: Codec<K>>(text: &str) -> Option<String> {
    let key = decode_key::<K, KC>(text.into()).ok()?;
    Some(KC::to_scalar(&key).and_then(Scalar::into_text).ok()?.into_owned())
}

fn encode_map<'a, K: 'a, KC: Codec<K>, V: 'a, VC: Codec<V>>(
    entries: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    out: &mut Encoder,
) -> Result<()> {
    let mut map = DataMap::new(out.begin_map(entries.len()), KC::FORM.lossy);
    for (key, value) in entries {
        map.entry(&KC::to_scalar(key)?.into_text()?, |out| VC::encode(value, out))?;
    }
    map.end().map(drop)
}

fn decode_map<K, KC: Codec<K>, V, VC: Codec<V>>(
    input: &mut Decoder<'_>,
    mut insert: impl FnMut(K, V) -> Option<V>,
) -> Result<()> {
    if input.null()? {
        return Ok(());
    }
    let mut entries = input.entries()?;
    while let Some(name) = input.next_entry(&mut entries)? {
        let is_plain = match KC::FORM.class {
            Class::Text => KC::FORM.has_one_spelling(),
            Class::Integer { .. } => name.starts_with(|first| matches!(first, '1'..='9')),
            _ => false,
        };
        let stored = (!is_plain).then(|| name.clone());
        let key = decode_key::<K, KC>(name).map_err(Error::in_entry)?;
        stored
            .iter()
            .try_for_each(|stored| check_listed::<K, KC>(stored, &key))
            .map_err(Error::in_entry)?;
        if insert(key, VC::decode(input).map_err(Error::in_entry)?).is_some() {
            return Err(Error::decode("two keys of the map read as the same value"));
        }
    }
    Ok(())
}

macro_rules! pointers {
    ($([$($bounds:tt)*] $pointer:ty: $new:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: DynamoValue + $($bounds)*> DynamoValue for $pointer {
            type Codec = AsNewtype<Native>;
        }

        impl<T: 'static + $($bounds)*> Newtype for $pointer {
            type Inner = T;

            fn new(inner: T) -> Self {
                $new(inner)
            }

            fn inner(&self) -> &T {
                self
            }
        }
    )*};
}

pointers! {
    [Sized] Box<T>: Box::new;
    [Sized] Arc<T>: Arc::new;
    [Clone] Cow<'static, T>: Cow::Owned;
}

macro_rules! tuples {
    ($(($($element:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($element: DynamoValue),*> DynamoValue for ($($element,)*) {
            type Codec = Builtin;
        }

        impl<$($element: DynamoValue),*> Codec<($($element,)*)> for Builtin {
            type Kind = kind::Opaque;
            const FORM: Form =
                Form::new(Type::L, Class::Other)$(.or_flaw(<Native as Codec<$element>>::FORM.flaw))*;

            fn encode(tuple: &($($element,)*), out: &mut Encoder) -> Result<()> {
                out.list([$($index),*].len(), |index, out| match index {
                    $($index => Native::encode(&tuple.$index, out),)*
                    _ => Ok(()),
                })
            }

            fn decode(input: &mut Decoder<'_>) -> Result<($($element,)*)> {
                let mut elements = input.elements(Type::L)?;
                let tuple = ($(input.element(&mut elements, $index, <Native as Codec<$element>>::decode)?,)*);
                input.end_elements(&mut elements).map(|()| tuple)
            }

            fn shape() -> Shape {
                Shape::Tuple(&[$(<Native as Codec<$element>>::shape),*])
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
