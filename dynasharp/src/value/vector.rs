//! `Vector<N>`: an embedding.

use smallvec::SmallVec;

use super::primitives::plain_text;
use super::{
    AttributeType, Builtin, Class, Codec, Decoder, DynamoValue, Encoder, Form, Shape, kind,
};
use crate::error::{Error, Result};

/// `N` finite `f32`s, stored as the list of numbers that a `vector_index` needs.
///
/// DynamoDB has one zero, so `-0.0` becomes `0.0` when a vector is made. An array with NaN or
/// infinity is refused when it is written, and a slice when it is converted.
///
/// ```
/// use dynasharp::Vector;
///
/// let from_a_model: Vec<f32> = vec![0.5, -1.0, 0.25];
/// let vector = Vector::<3>::try_from(from_a_model)?;
/// assert_eq!(vector, Vector::from([0.5, -1.0, 0.25]));
/// assert_eq!(vector[1], -1.0);
/// assert!(Vector::<4>::try_from(&vector[..]).is_err());
/// # Ok::<(), dynasharp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Vector<const N: usize>(Box<[f32; N]>);

impl<const N: usize> Vector<N> {
    fn new(mut elements: Box<[f32; N]>) -> Self {
        elements.iter_mut().for_each(|element| *element += 0.0);
        Self(elements)
    }
}

impl<const N: usize> From<[f32; N]> for Vector<N> {
    fn from(elements: [f32; N]) -> Self {
        Self::new(elements.into())
    }
}

impl<const N: usize> TryFrom<Vec<f32>> for Vector<N> {
    type Error = Error;

    fn try_from(elements: Vec<f32>) -> Result<Self> {
        if let Some(at) = elements.iter().position(|element| !element.is_finite()) {
            return Err(Error::value("a vector cannot hold NaN or infinity").in_element(at));
        }
        let len = elements.len();
        elements.try_into().map(Self::new).map_err(|_| Error::value(wrong_len::<N>(len)))
    }
}

impl<const N: usize> TryFrom<&[f32]> for Vector<N> {
    type Error = Error;

    fn try_from(elements: &[f32]) -> Result<Self> {
        elements.to_vec().try_into()
    }
}

impl<const N: usize> From<Vector<N>> for Vec<f32> {
    fn from(vector: Vector<N>) -> Self {
        (vector.0 as Box<[f32]>).into()
    }
}

impl<const N: usize> std::ops::Deref for Vector<N> {
    type Target = [f32; N];

    fn deref(&self) -> &[f32; N] {
        &self.0
    }
}

impl<const N: usize> serde::Serialize for Vector<N> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, const N: usize> serde::Deserialize<'de> for Vector<N> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer)?.try_into().map_err(serde::de::Error::custom)
    }
}

fn wrong_len<const N: usize>(len: usize) -> String {
    format!("the vector has {len} dimensions, and must have {N}")
}

#[diagnostic::do_not_recommend]
impl<const N: usize> DynamoValue for Vector<N> {
    type Codec = Builtin;
}

impl<const N: usize> Codec<Vector<N>> for Builtin {
    type Kind = kind::Opaque;
    const FORM: Form = Form { dimensions: Some(N), ..Form::new(AttributeType::L, Class::Other) };

    fn encode(vector: &Vector<N>, out: &mut Encoder) -> Result<()> {
        // Text that has just been written is slow to read, so several are written before any is copied.
        let mut buffers = [(); 16].map(|()| zmij::Buffer::new());
        out.reserve(N * r#"{"N":"-0.0123456789"},"#.len());
        let mut list = out.begin_list(N);
        for elements in vector.chunks(buffers.len()) {
            let texts: SmallVec<[_; 16]> = elements
                .iter()
                .zip(&mut buffers)
                .map(|(element, buffer)| plain_text(*element, buffer))
                .collect();
            for (element, text) in elements.iter().zip(texts) {
                list.element(|out| {
                    let Some(text) = text else { return Self::encode(element, out) };
                    out.number_text(text);
                    Ok(())
                })?;
            }
        }
        list.end();
        Ok(())
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Vector<N>> {
        // A set has no order.
        if input.peek()? != AttributeType::L {
            return Err(input.unexpected(AttributeType::L));
        }
        let (mut list, mut elements) = (input.elements(AttributeType::L)?, Vec::with_capacity(N));
        while input.next_element(&mut list)? {
            elements.push(element(input).map_err(|error| error.in_element(elements.len()))?);
        }
        let len = elements.len();
        elements.try_into().map(Vector::new).map_err(|_| Error::decode(wrong_len::<N>(len)))
    }

    fn shape() -> Shape {
        Shape::List(<Self as Codec<f32>>::shape)
    }
}

/// Rounds as the index does, so a double that is too small for an `f32` is zero.
#[inline(always)]
fn element(input: &mut Decoder<'_>) -> Result<f32> {
    let element = input.number()?.parse().ok().filter(|element: &f32| element.is_finite());
    element.ok_or_else(|| super::Scalar::unfit("f32"))
}
