//! A schema as the SDK's requests.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::operation::create_table::CreateTableInput;
use aws_sdk_dynamodb::operation::create_table::builders::CreateTableInputBuilder;
use aws_sdk_dynamodb::operation::update_table::builders::UpdateTableFluentBuilder;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, CreateGlobalSecondaryIndexAction, CreateVectorIndexAction,
    GlobalSecondaryIndex, GlobalSecondaryIndexUpdate, KeySchemaElement, KeyType,
    LocalSecondaryIndex, Projection, ProjectionType, ProvisionedThroughput, StreamSpecification,
    Tag, VectorIndexUpdate,
};
use aws_smithy_json::codec::JsonCodec;
use aws_smithy_schema::codec::Codec;
use aws_smithy_schema::serde::ShapeSerializer;

use super::definition::require;
use super::layout::{IndexLayout, KeyLayout};
use super::{Layout, Schema};
use crate::error::{BoxError, Error, Result};
use crate::value::{AttributeType, json};

/// A table's name, from that or its ARN.
pub(crate) fn bare_name(table: &str) -> &str {
    table
        .strip_prefix("arn:")
        .and_then(|arn| arn.split_once(":table/"))
        .map_or(table, |(_, name)| name)
}

pub(crate) fn check_table_name(table: &str) -> Result<()> {
    let name = bare_name(table);
    let is_valid = (3..=255).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    require(is_valid, "a table's name has 3 to 255 letters, digits, `_`, `.` or `-`")
}

fn refused(error: impl Into<BoxError>) -> Error {
    Error::request("the SDK refused the table's definition").with_source(error)
}

fn key_schema(key: &KeyLayout) -> Result<Vec<KeySchemaElement>, BuildError> {
    let roles =
        key.partition.iter().map(|_| KeyType::Hash).chain(std::iter::repeat(KeyType::Range));
    key.attributes()
        .zip(roles)
        .map(|((name, _), role)| {
            KeySchemaElement::builder().attribute_name(name).key_type(role).build()
        })
        .collect()
}

fn definitions<'a>(
    attributes: impl Iterator<Item = (&'a String, Option<AttributeType>)>,
) -> Result<Vec<AttributeDefinition>, BuildError> {
    let types: BTreeMap<_, _> =
        attributes.map(|(name, tag)| (name, tag.unwrap_or(AttributeType::S))).collect();
    types
        .into_iter()
        .map(|(name, tag)| {
            AttributeDefinition::builder()
                .attribute_name(name)
                .attribute_type(tag.as_str().into())
                .build()
        })
        .collect()
}

pub(super) fn projection(index: &IndexLayout) -> Projection {
    let (kind, names) = match &index.projection {
        None => (ProjectionType::All, None),
        Some(names) if names.is_empty() => (ProjectionType::KeysOnly, None),
        Some(names) => {
            (ProjectionType::Include, Some(names.iter().map(|name| (*name).to_owned()).collect()))
        }
    };
    Projection::builder().projection_type(kind).set_non_key_attributes(names).build()
}

fn throughput(units: Option<(i64, i64)>) -> Result<Option<ProvisionedThroughput>, BuildError> {
    units
        .map(|(read, write)| {
            ProvisionedThroughput::builder()
                .read_capacity_units(read)
                .write_capacity_units(write)
                .build()
        })
        .transpose()
}

impl Schema {
    fn capacity_of(&self, index: &IndexLayout) -> Option<(i64, i64)> {
        self.index_capacity.get(index.name).copied().or(self.provisioned)
    }

    pub(crate) fn stream_specification(&self) -> Option<StreamSpecification> {
        StreamSpecification::builder()
            .stream_enabled(true)
            .stream_view_type(self.stream.clone()?)
            .build()
            .ok()
    }

    pub(crate) fn request(&self, table: &str, layout: &Layout) -> Result<CreateTableInputBuilder> {
        check_table_name(table)?;
        let build = || -> Result<_, BuildError> {
            let keys =
                layout.key.typed().chain(layout.indexes.iter().flat_map(IndexLayout::attributes));
            let mut request = CreateTableInput::builder()
                .table_name(table)
                .set_key_schema(Some(key_schema(&layout.key)?))
                .set_attribute_definitions(Some(definitions(keys)?))
                .billing_mode(if self.provisioned.is_some() {
                    BillingMode::Provisioned
                } else {
                    BillingMode::PayPerRequest
                })
                .set_provisioned_throughput(throughput(self.provisioned)?)
                .set_stream_specification(self.stream_specification())
                .set_table_class(self.table_class.clone())
                .set_deletion_protection_enabled(self.deletion_protection.then_some(true));
            for index in &layout.indexes {
                let (key, projection) = (Some(key_schema(&index.key)?), projection(index));
                request = if let Some(vector) = &index.vector {
                    request.vector_indexes(vector.request(index)?)
                } else if index.is_global {
                    let global = GlobalSecondaryIndex::builder()
                        .index_name(index.name)
                        .set_key_schema(key)
                        .projection(projection);
                    request.global_secondary_indexes(
                        global
                            .set_provisioned_throughput(throughput(self.capacity_of(index))?)
                            .build()?,
                    )
                } else {
                    request.local_secondary_indexes(
                        LocalSecondaryIndex::builder()
                            .index_name(index.name)
                            .set_key_schema(key)
                            .projection(projection)
                            .build()?,
                    )
                };
            }
            self.tags.iter().try_fold(request, |request, (key, value)| {
                Ok(request.tags(Tag::builder().key(key).value(value).build()?))
            })
        };
        build().map_err(refused)
    }

    /// The body that the SDK would send for [`request`](Self::request).
    pub(crate) fn request_json(&self, table: &str, layout: &Layout) -> Result<String> {
        let input = self.request(table, layout)?.build().map_err(refused)?;
        let mut serializer = JsonCodec::default().create_serializer();
        serializer.write_struct(CreateTableInput::SCHEMA, &input).map_err(refused)?;
        Ok(json::into_text(serializer.finish()))
    }

    /// What adds an index to a table whose own capacity, if it is provisioned, is `table_units`.
    pub(crate) fn adding_index(
        &self,
        update: UpdateTableFluentBuilder,
        index: &IndexLayout,
        table_units: Option<(i64, i64)>,
    ) -> Result<UpdateTableFluentBuilder> {
        let units = table_units.map(|units| self.capacity_of(index).unwrap_or(units));
        let build = || -> Result<_, BuildError> {
            let attributes = Some(definitions(index.attributes())?).filter(|list| !list.is_empty());
            let update = update.set_attribute_definitions(attributes);
            if let Some(vector) = &index.vector {
                let index = vector.request(index)?;
                let action = CreateVectorIndexAction::builder()
                    .index_name(index.index_name)
                    .set_vector_attribute(index.vector_attribute)
                    .dimensions(index.dimensions)
                    .distance_function(index.distance_function)
                    .set_search_schema(index.search_schema)
                    .set_projection(index.projection);
                return Ok(update.vector_index_updates(
                    VectorIndexUpdate::builder().create(action.build()?).build(),
                ));
            }
            let action = CreateGlobalSecondaryIndexAction::builder()
                .index_name(index.name)
                .projection(projection(index))
                .set_key_schema(Some(key_schema(&index.key)?))
                .set_provisioned_throughput(throughput(units)?);
            Ok(update.global_secondary_index_updates(
                GlobalSecondaryIndexUpdate::builder().create(action.build()?).build(),
            ))
        };
        build().map_err(refused)
    }
}
