//! A vector index, as the code declares it and as a table has it.

use std::collections::BTreeMap;
use std::fmt;

use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::types::{
    SearchSchemaElement, SearchSchemaElementType as Role, TableDescription,
    VectorAttributeDefinition, VectorIndex, VectorIndexDescription,
};

use super::drift::defined_type;
use super::layout::{IndexLayout, KeyLayout};
use crate::entity::VectorMeta;
use crate::value::AttributeType;

#[derive(Clone)]
pub(crate) struct VectorLayout {
    attribute: String,
    pub(crate) dimensions: usize,
    distance: String,
    pub(super) filters: BTreeMap<String, Option<AttributeType>>,
}

impl VectorLayout {
    pub(super) fn declared(vector: &VectorMeta) -> Self {
        let filters = vector.filters.iter().map(|key| (key.name.to_owned(), key.attribute_type()));
        Self {
            attribute: vector.field.name.to_owned(),
            dimensions: vector.dimensions,
            distance: vector.distance.name().to_owned(),
            filters: filters.collect(),
        }
    }

    /// Gives the partition key too.
    pub(super) fn found(
        table: &TableDescription,
        index: &VectorIndexDescription,
    ) -> (KeyLayout, Self) {
        let with_role = |role: Role| {
            let elements = index
                .search_schema()
                .iter()
                .filter(move |element| *element.search_schema_element_type() == role);
            elements
                .map(SearchSchemaElement::attribute_name)
                .map(|name| (name.to_owned(), defined_type(table, name)))
        };
        let vector = Self {
            attribute: index
                .vector_attribute()
                .map_or("", |vector| vector.attribute_name())
                .to_owned(),
            dimensions: index.dimensions().and_then(|count| count.try_into().ok()).unwrap_or(0),
            distance: index.distance_function().map_or("", |distance| distance.as_str()).to_owned(),
            filters: with_role(Role::InlineFilter).collect(),
        };
        (KeyLayout { partition: with_role(Role::Hash).collect(), sort: Vec::new() }, vector)
    }

    /// Whether it can answer every search of the `declared` one. It may have more filters.
    pub(super) fn serves(&self, declared: &Self) -> bool {
        (&self.attribute, self.dimensions, &self.distance)
            == (&declared.attribute, declared.dimensions, &declared.distance)
            && declared.filters.iter().all(|(name, tag)| self.filters.get(name) == Some(tag))
    }

    pub(super) fn request(&self, index: &IndexLayout) -> Result<VectorIndex, BuildError> {
        let partition = index.key.attributes().map(|(name, _)| (name, Role::Hash));
        let schema = partition.chain(self.filters.keys().map(|name| (name, Role::InlineFilter)));
        let schema = schema.map(|(name, role)| {
            SearchSchemaElement::builder()
                .attribute_name(name)
                .search_schema_element_type(role)
                .build()
        });
        // DynamoDB refuses an empty list.
        let schema =
            Some(schema.collect::<Result<Vec<_>, _>>()?).filter(|schema| !schema.is_empty());
        VectorIndex::builder()
            .index_name(index.name)
            .vector_attribute(
                VectorAttributeDefinition::builder().attribute_name(&self.attribute).build()?,
            )
            .dimensions(self.dimensions as i64)
            .distance_function(self.distance.as_str().into())
            .set_search_schema(schema)
            .projection(super::request::projection(index))
            .build()
    }
}

impl fmt::Display for VectorLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { attribute, dimensions, distance, filters } = self;
        write!(f, "the vector `{attribute}` of {dimensions} dimensions by {distance}")?;
        filters.iter().try_for_each(|(name, tag)| {
            write!(f, ", the filter `{name}` ({})", tag.map_or("?", |tag| tag.as_str()))
        })
    }
}
