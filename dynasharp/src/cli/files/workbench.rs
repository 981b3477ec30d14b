//! A NoSQL Workbench model.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cli::design::{Design, IndexDesign};
use crate::schema::KeyLayout;
use crate::value::AttributeType;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Table<'a> {
    table_name: String,
    key_attributes: Keys,
    global_secondary_indexes: Option<Vec<Index>>,
    #[serde(borrow)]
    table_data: Option<Vec<&'a RawValue>>,
    /// A facet's items are kept apart from the table's.
    #[serde(borrow)]
    table_facets: Option<Vec<Facet<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Facet<'a> {
    #[serde(borrow)]
    table_data: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keys {
    partition_key: Attribute,
    sort_key: Option<Attribute>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attribute {
    attribute_name: String,
    attribute_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Index {
    index_name: String,
    key_attributes: Keys,
    projection: Option<Projection>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Projection {
    projection_type: String,
    non_key_attributes: Option<Vec<String>>,
}

impl From<Keys> for KeyLayout {
    fn from(keys: Keys) -> Self {
        let typed =
            |key: Attribute| (key.attribute_name, AttributeType::from_name(&key.attribute_type));
        Self {
            partition: vec![typed(keys.partition_key)],
            sort: Vec::from_iter(keys.sort_key.map(typed)),
        }
    }
}

/// The model's only table, or the one with this name, and its items.
pub(super) fn choose<'a>(
    mut tables: Vec<Table<'a>>,
    name: Option<&str>,
) -> Result<(Design, Vec<&'a RawValue>), String> {
    let names = Vec::from_iter(tables.iter().map(|table| &*table.table_name)).join("`, `");
    if tables.len() > 1 {
        tables.retain(|table| Some(&*table.table_name) == name);
    }
    let table = tables.pop().ok_or_else(|| match names.is_empty() {
        true => "the model has no table".to_owned(),
        false => format!("the model has the tables `{names}`; name one with --table"),
    })?;
    let index = |index: Index| IndexDesign {
        name: index.index_name,
        is_global: true,
        key: index.key_attributes.into(),
        projection: (index.projection.filter(|projection| projection.projection_type != "ALL"))
            .map(|projection| projection.non_key_attributes.unwrap_or_default()),
    };
    let indexes = table.global_secondary_indexes.into_iter().flatten().map(index).collect();
    let facets = table.table_facets.into_iter().flatten().map(|facet| facet.table_data);
    let items = std::iter::once(table.table_data).chain(facets).flatten().flatten().collect();
    Ok((Design { indexes, ..Design::with_key(table.key_attributes.into()) }, items))
}
