//! What can stand where a value is wanted, with no `.into()` or `Some`.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::marker::PhantomData;
use std::sync::Arc;

use super::handle::KindOf;
use super::kind::{self, Arithmetic, Members};
use super::role::{Countable, Stored, Writable};
use super::{Arg, Change, Path, RawPath, Term, spelling};
use crate::debug::opaque_debug;
use crate::error::Result;
use crate::value::{Class, Codec, Literal, Number, Scalar, Speller, Spellings, Value, dynamic};

/// A value for a field of type `T`: a `T`, a reference to one, the content of an `Option`, `&str`
/// for text, or an array for a list or set.
#[diagnostic::on_unimplemented(
    message = "expected a value of type `{T}`, found `{Self}`",
    label = "the field is a `{T}`"
)]
pub trait Operand<T> {
    /// The value.
    fn into_value(self) -> T;
}

/// What a field can be compared with: an [`Operand`], or another field of the same entity and type.
#[diagnostic::on_unimplemented(
    message = "expected a value or field of type `{T}`, found `{Self}`",
    label = "the field is a `{T}`"
)]
pub trait Comparable<E, T, C> {
    #[doc(hidden)]
    fn into_arg(self, beside: &RawPath, ordered: bool) -> Result<Arg>;
}

/// What a field can be set to: a [`Comparable`], or a [`Sum`].
#[diagnostic::on_unimplemented(
    message = "expected a value or field of type `{T}`, found `{Self}`",
    label = "the field is a `{T}`",
    note = "in a generic function, the field's type needs the bound `DynamoValue`"
)]
pub trait Assignable<E, T, C, R> {
    #[doc(hidden)]
    fn into_change(self, target: &RawPath) -> Result<Change>;
}

macro_rules! operands {
    ($([$($generics:tt)*] $operand:ty => $field:ty: |$value:ident| $convert:expr;)*) => {$(
        operands!(@one [$($generics)*] $operand => $field: |$value| $convert);
        operands!(@one [$($generics)*] $operand => Option<$field>: |$value| Some($convert));
    )*};
    (@one [$($generics:tt)*] $operand:ty => $field:ty: |$value:ident| $convert:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Operand<$field> for $operand {
            #[inline]
            fn into_value(self) -> $field {
                let $value = self;
                $convert
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E, C: Codec<$field>, $($generics)*> Comparable<E, $field, C> for $operand {
            fn into_arg(self, beside: &RawPath, ordered: bool) -> Result<Arg> {
                beside.operand::<$field, C>(&self.into_value(), ordered).map(Arg::Literal)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E, C: Codec<$field>, R, $($generics)*> Assignable<E, $field, C, R> for $operand {
            fn into_change(self, target: &RawPath) -> Result<Change> {
                target.literal::<$field, C>(&self.into_value()).map(Change::Set)
            }
        }
    };
}

operands! {
    [T] T => T: |value| value;
    [T: Clone] &T => T: |value| value.clone();
    [] &str => String: |text| text.to_owned();
    [] &str => Box<str>: |text| text.into();
    [] &str => Arc<str>: |text| text.into();
    [] &str => Cow<'static, str>: |text| text.to_owned().into();
    [] &str => Value: |text| Value::S(text.to_owned());
    [const N: usize] [f32; N] => crate::Vector<N>: |array| array.into();
    [const N: usize] &[f32; N] => crate::Vector<N>: |array| (*array).into();
    [T: Clone] &[T] => Vec<T>: |slice| slice.to_vec();
    [T: Clone, const N: usize] &[T; N] => Vec<T>: |array| array.to_vec();
    [T, O: Operand<T>, const N: usize] [O; N] => Vec<T>: |array| array.map(O::into_value).into();
    [T: Ord, O: Operand<T>, const N: usize] [O; N] => BTreeSet<T>: |array| array.map(O::into_value).into();
    [T: Eq + std::hash::Hash, O: Operand<T>, const N: usize] [O; N] => HashSet<T>: |array| array.map(O::into_value).into();
}

macro_rules! fields {
    ($($field:ty: $codec:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<E, T, C, R: Stored, P> Comparable<E, $field, $codec> for Path<E, T, C, R, P> {
            fn into_arg(self, _: &RawPath, _: bool) -> Result<Arg> {
                Ok(Arg::Path(self.raw))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E, T, C, R: Stored, P, Target> Assignable<E, $field, $codec, Target> for Path<E, T, C, R, P> {
            fn into_change(self, _: &RawPath) -> Result<Change> {
                self.raw.check().map(|()| Change::Copy(self.raw))
            }
        }
    )*};
}
fields!(T: C, Option<T>: C);

/// Two numbers, fields or values, added or subtracted: `Order::TOTAL + 499`.
pub struct Sum<E, T> {
    terms: Result<(Term, bool, Term)>,
    types: PhantomData<fn() -> (E, T)>,
}

opaque_debug!([E, T] Sum<E, T>;);

impl<E, T> Clone for Sum<E, T> {
    fn clone(&self) -> Self {
        Self { terms: self.terms.clone(), types: PhantomData }
    }
}

fn term(arg: Result<Arg>) -> Result<Term> {
    match arg? {
        Arg::Path(path) => path.check().map(|()| Term::Field(path)),
        Arg::Literal(Literal::Number(number)) => Ok(Term::Number(number)),
        _ => Err(crate::Error::value("arithmetic needs a number")),
    }
}

impl<E, T> Sum<E, T> {
    fn new(left: Result<Arg>, subtracts: bool, right: Result<Arg>) -> Self {
        Self {
            terms: term(left).and_then(|left| Ok((left, subtracts, term(right)?))),
            types: PhantomData,
        }
    }
}

fn add<T, C: Codec<T>>(a: Number, b: Number) -> Option<Number> {
    let float = |number: Number| number.to_string().parse::<f64>().ok();
    let rounded = || format!("{:e}", float(a)? + float(b)?).parse().ok();
    let sum =
        a.checked_add(b).or_else(|| (C::FORM.class == Class::Float).then(rounded).flatten())?;
    (C::FORM.tag.is_none() || C::from_scalar(Scalar::Decimal(sum)).is_ok()).then_some(sum)
}

fn sum<T, C: Codec<T>>(left: Term, subtracts: bool, right: Term) -> Change {
    Change::Sum { left, subtracts, right, math: &const { C::FORM.math }, add: add::<T, C> }
}

macro_rules! sums {
    ($($field:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<E, T, C: Codec<$field>, R: Countable> Assignable<E, $field, C, R> for Sum<E, T>
        where
            C::Kind: Arithmetic,
        {
            fn into_change(self, _: &RawPath) -> Result<Change> {
                self.terms.map(|(left, subtracts, right)| sum::<$field, C>(left, subtracts, right))
            }
        }
    )*};
}
sums!(T, Option<T>);

macro_rules! operators {
    ($($operator:ident $method:ident $subtracts:literal;)*) => {$(
        impl<E, T, C: Codec<T>, R: Stored, P, Right: Comparable<E, T, C>> std::ops::$operator<Right> for Path<E, T, C, R, P>
        where
            KindOf<T, C>: Arithmetic,
        {
            type Output = Sum<E, T>;

            fn $method(self, right: Right) -> Sum<E, T> {
                let right = right.into_arg(&self.raw, false);
                Sum::new(Ok(Arg::Path(self.raw)), $subtracts, right)
            }
        }

        operators!(@left $operator $method $subtracts: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 Number);
    )*};
    (@left $operator:ident $method:ident $subtracts:literal: $($number:ident)*) => {$(
        impl<E, C: Codec<$number>, R: Stored, P> std::ops::$operator<Path<E, $number, C, R, P>> for $number
        where
            C::Kind: Arithmetic,
        {
            type Output = Sum<E, $number>;

            fn $method(self, right: Path<E, $number, C, R, P>) -> Self::Output {
                let left = right.raw.literal::<$number, C>(&self).map(Arg::Literal);
                Sum::new(left, $subtracts, Ok(Arg::Path(right.raw)))
            }
        }
    )*};
}

operators! {
    Add add false;
    Sub sub true;
}

impl RawPath {
    /// Adds `amount` to this number, or subtracts it.
    pub(crate) fn offset_by<T, C: Codec<T>>(&self, amount: &T, subtracts: bool) -> Result<Change> {
        let amount = C::to_scalar(amount)
            .and_then(|amount| amount.to_number())
            .map_err(|error| self.blame(error))?;
        Ok(sum::<T, C>(Term::Field(self.clone()), subtracts, Term::Number(amount)))
    }

    /// The stored form of a set's members.
    pub(crate) fn members<K: Members>(
        &self,
        members: impl IntoIterator<Item: Operand<K::Element>>,
    ) -> Result<Literal> {
        let encode = |member: K::Element| self.encode::<_, K::Codec>(&member, 0);
        let members: Vec<Value> =
            members.into_iter().map(Operand::into_value).map(encode).collect::<Result<_>>()?;
        dynamic::set_of(&members).map(Literal::from).map_err(|error| self.blame(error))
    }

    /// Takes members out of a set, however they are spelled there.
    pub(crate) fn deletion<K: Members>(
        &self,
        members: impl IntoIterator<Item: Operand<K::Element>>,
    ) -> Result<Change> {
        let (members, speller) = (self.members::<K>(members)?, Speller::of::<_, K::Codec>());
        Ok(match speller.form.spellings {
            Spellings::Few(_) => {
                let ours = dynamic::members(&members.value()).into_owned();
                let all: Vec<_> = ours
                    .into_iter()
                    .flat_map(|member| speller.form.listed_spellings(member))
                    .collect();
                Change::Delete(dynamic::set_of(&all)?.into(), None)
            }
            _ => Change::Delete(
                members,
                (!spelling::is_exact_member((speller.shape)())).then_some(speller),
            ),
        })
    }
}

/// What `add` takes on a field of this kind: a number for a number, and members for a set.
#[diagnostic::on_unimplemented(
    message = "`add` cannot add this value to this field",
    label = "`add` takes a number for a number that feeds no key, and members for a set",
    note = "use `append` on a list, and `set` or `modify` on other fields"
)]
pub trait Addend<T, C, R, A> {
    #[doc(hidden)]
    fn change(target: &RawPath, addend: A) -> Result<Change>;
}

macro_rules! number_addends {
    ($([$($generics:tt)*] $kind:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, C: Codec<T>, R: Countable, A: Operand<T>, $($generics)*> Addend<T, C, R, A> for $kind {
            fn change(target: &RawPath, addend: A) -> Result<Change> {
                target.offset_by::<T, C>(&addend.into_value(), false)
            }
        }
    )*};
}
number_addends!([] kind::Numeric, [] kind::Byte, [K: Arithmetic] kind::Maybe<K>);

#[diagnostic::do_not_recommend]
impl<T, C, R: Writable, M: 'static, D: Codec<M>, A: IntoIterator<Item: Operand<M>>>
    Addend<T, C, R, A> for kind::Set<M, D>
{
    fn change(target: &RawPath, members: A) -> Result<Change> {
        target.members::<Self>(members).map(Change::Insert)
    }
}

#[diagnostic::do_not_recommend]
impl<C: Codec<Value>, R, A: Operand<Value>> Addend<Value, C, R, A> for kind::Dynamic {
    fn change(target: &RawPath, addend: A) -> Result<Change> {
        match addend.into_value() {
            set @ (Value::Ss(_) | Value::Ns(_) | Value::Bs(_)) => {
                dynamic::set_of(&dynamic::members(&set)).map(|set| Change::Insert(set.into()))
            }
            number => target.offset_by::<Value, C>(&number, false),
        }
    }
}
