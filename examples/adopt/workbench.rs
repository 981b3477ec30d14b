//! The items of a NoSQL Workbench model's first table.

use std::error::Error;

use dynasharp::Item;
use serde::Deserialize;
use serde_json::value::RawValue;

pub struct Model {
    pub table_name: String,
    pub items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    data_model: Vec<Table>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Table {
    table_name: String,
    #[serde(default)]
    table_data: Vec<Box<RawValue>>,
    /// Workbench keeps a facet's items apart from the table's.
    #[serde(default)]
    table_facets: Vec<Facet>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Facet {
    #[serde(default)]
    table_data: Vec<Box<RawValue>>,
}

pub fn read(path: &str) -> Result<Model, Box<dyn Error>> {
    let file: File =
        serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
    let table = file.data_model.into_iter().next().ok_or("the model has no table")?;
    let items = table
        .table_data
        .iter()
        .chain(table.table_facets.iter().flat_map(|facet| &facet.table_data));
    let parse = |(position, json): (usize, &RawValue)| {
        Item::from_json(json.get()).map_err(|error| format!("item {}: {error}", position + 1))
    };
    Ok(Model {
        items: items.map(Box::as_ref).enumerate().map(parse).collect::<Result<_, _>>()?,
        table_name: table.table_name,
    })
}
