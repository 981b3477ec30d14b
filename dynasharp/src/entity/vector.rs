//! What makes an index a vector index.

use super::{EntityMeta, IndexMeta};
use crate::key::{Input, KeyAttribute, KeyForm};
use crate::value::{AttributeType, FieldMeta, Message};

const MAX_DIMENSIONS: usize = 4096;

/// The index's partition, if it has one, is [`IndexMeta::partition`].
pub struct VectorMeta {
    pub(crate) field: &'static FieldMeta,
    pub(crate) dimensions: usize,
    pub(crate) distance: Distance,
    pub(crate) filters: &'static [&'static KeyAttribute],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Distance {
    Cosine,
    Euclidean,
    DotProduct,
}

impl Distance {
    /// DynamoDB's name for it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cosine => "COSINE",
            Self::Euclidean => "EUCLIDEAN",
            Self::DotProduct => "DOT_PRODUCT",
        }
    }

    /// Orders two scores, the closer first.
    pub(crate) fn compare(self, a: f64, b: f64) -> std::cmp::Ordering {
        if self == Self::DotProduct { b.total_cmp(&a) } else { a.total_cmp(&b) }
    }
}

impl VectorMeta {
    #[track_caller]
    pub const fn new(
        field: &'static FieldMeta,
        distance: Distance,
        filters: &'static [&'static KeyAttribute],
    ) -> Self {
        let problem = match field.form.dimensions {
            Some(dimensions @ 1..=MAX_DIMENSIONS) => {
                return Self { field, dimensions, distance, filters };
            }
            Some(_) => "DynamoDB takes 1 to 4,096 dimensions; use a smaller embedding",
            None => "make it a `dynasharp::Vector<N>`, or an `Option` of one",
        };
        Message::of(&["`", field.name, "` cannot be an index's vector: ", problem]).fail()
    }
}

impl KeyAttribute {
    /// A vector index's filter. Unlike a key it may be empty or absent in an item that is indexed.
    #[track_caller]
    pub const fn filter(field: &'static FieldMeta, input: &'static Input) -> Self {
        if !matches!(input.form.tag, Some(AttributeType::S | AttributeType::N | AttributeType::B)) {
            let advice = "` cannot be a filter, since it is not stored as S, N or B: use text, a number, bytes, a unit enum or a newtype of one";
            Message::of(&["`", input.name, advice]).fail();
        }
        let form = KeyForm::Plain(input);
        Self { name: field.name, form, max_len: usize::MAX, sources: input.sources }
    }
}

impl IndexMeta {
    pub(crate) const fn filters(&self) -> &'static [&'static KeyAttribute] {
        if let Some(vector) = self.vector { vector.filters } else { &[] }
    }
}

impl EntityMeta {
    /// The filters of its vector indexes, with repeats.
    pub(crate) fn filters(&self) -> impl Iterator<Item = &'static KeyAttribute> + use<> {
        self.indexes.iter().flat_map(|index| index.filters()).copied()
    }
}
