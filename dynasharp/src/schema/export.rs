//! The table for infrastructure tools. All formats start from the `CreateTable` request.

use serde_json::{Value as Json, json};

use super::Schema;
use super::definition::require;
use crate::error::Result;

pub(crate) fn pretty(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our reports have only text keys") + "\n"
}

impl Schema {
    /// The request, and the TTL attribute that is no part of it.
    fn exported(&self, table: &str) -> Result<(Json, Option<String>)> {
        let table = super::bare_name(table);
        let layout = self.layout(None)?;
        let request =
            serde_json::from_str(&self.request_json(table, &layout)?).expect("the SDK writes JSON");
        Ok((request, layout.ttl))
    }

    /// The input of `aws dynamodb create-table --cli-input-json`. It cannot carry the TTL.
    ///
    /// # Errors
    ///
    /// If the schema or the name is not valid.
    pub fn to_cli_json(&self, table: &str) -> Result<String> {
        self.exported(table).map(|(request, _)| pretty(&request))
    }

    /// A CloudFormation template in JSON, whose table outlives its stack.
    ///
    /// # Errors
    ///
    /// If the schema or the name is not valid.
    pub fn to_cloudformation(&self, table: &str) -> Result<String> {
        let (mut properties, ttl) = self.exported(table)?;
        if let Some(view) = &self.stream {
            properties["StreamSpecification"] = json!({ "StreamViewType": view.as_str() });
        }
        if let Some(name) = ttl {
            properties["TimeToLiveSpecification"] =
                json!({ "AttributeName": name, "Enabled": true });
        }
        let resource = json!({ "Type": "AWS::DynamoDB::Table", "DeletionPolicy": "Retain", "UpdateReplacePolicy": "Retain", "Properties": properties });
        let template = pretty(
            &json!({ "AWSTemplateFormatVersion": "2010-09-09", "Resources": { "Table": resource } }),
        );
        require(
            !template.contains("{{resolve:"),
            "CloudFormation would expand a name or tag that holds `{{resolve:`, and has no escape for it",
        )?;
        Ok(template)
    }

    /// An `aws_dynamodb_table` resource in Terraform's canonical format, which refuses to be destroyed.
    /// It cannot carry a vector index, and starts with a comment for each.
    ///
    /// # Errors
    ///
    /// If the schema or the name is not valid.
    pub fn to_terraform(&self, table: &str) -> Result<String> {
        let table = super::bare_name(table);
        let (request, ttl) = self.exported(table)?;
        let mut resource = Block::new(format!(
            "resource \"aws_dynamodb_table\" \"table_{}\"",
            table.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        ));
        resource
            .set("name", &request["TableName"])
            .set("billing_mode", &request["BillingMode"])
            .keys(&request)
            .capacity(&request);
        resource.set("stream_enabled", &request["StreamSpecification"]["StreamEnabled"]);
        resource.set("stream_view_type", &request["StreamSpecification"]["StreamViewType"]);
        resource
            .set("table_class", &request["TableClass"])
            .set("deletion_protection_enabled", &request["DeletionProtectionEnabled"]);
        // Terraform refuses an attribute that none of its keys uses.
        let indexes = ["GlobalSecondaryIndexes", "LocalSecondaryIndexes"]
            .map(|list| elements(&request[list]));
        let keys = indexes
            .into_iter()
            .flatten()
            .chain([&request])
            .flat_map(|owner| elements(&owner["KeySchema"]));
        let is_key = |attribute: &&Json| {
            keys.clone().any(|key| key["AttributeName"] == attribute["AttributeName"])
        };
        for attribute in elements(&request["AttributeDefinitions"]).iter().filter(is_key) {
            resource
                .block("attribute")
                .set("name", &attribute["AttributeName"])
                .set("type", &attribute["AttributeType"]);
        }
        for (list, block) in [
            ("GlobalSecondaryIndexes", "global_secondary_index"),
            ("LocalSecondaryIndexes", "local_secondary_index"),
        ] {
            for index in elements(&request[list]) {
                let block = resource.block(block).set("name", &index["IndexName"]);
                match list {
                    "GlobalSecondaryIndexes" => block.key_schema(index),
                    _ => block.set("range_key", &index["KeySchema"][1]["AttributeName"]),
                };
                block.set("projection_type", &index["Projection"]["ProjectionType"]);
                block
                    .set("non_key_attributes", &index["Projection"]["NonKeyAttributes"])
                    .capacity(index);
            }
        }
        if let Some(name) = ttl {
            resource.block("ttl").set("attribute_name", &json!(name)).set("enabled", &json!(true));
        }
        if !self.tags.is_empty() {
            let tags = resource.block("tags =");
            for (key, value) in &self.tags {
                tags.set(&hcl(&json!(key)), &json!(value));
            }
        }
        resource.block("lifecycle").set("prevent_destroy", &json!(true));
        let left_out = elements(&request["VectorIndexes"]).iter().map(|index| {
 format!("# The vector index {} is missing, since this resource cannot declare one. `apply` adds it.\n", index["IndexName"])
});
        Ok(left_out.chain([resource.render("")]).collect())
    }
}

fn elements(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// HCL spells values as JSON does, but for templates and two escapes that it lacks.
fn hcl(value: &Json) -> String {
    match value {
        Json::Array(list) => format!("[{}]", list.iter().map(hcl).collect::<Vec<_>>().join(", ")),
        Json::String(text) => {
            let escape = |c: char| match c {
                '"' | '\\' => format!("\\{c}"),
                _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
                _ => c.to_string(),
            };
            format!(
                "\"{}\"",
                text.chars()
                    .map(escape)
                    .collect::<String>()
                    .replace("${", "$${")
                    .replace("%{", "%%{")
            )
        }
        other => other.to_string(),
    }
}

struct Block {
    header: String,
    arguments: Vec<(String, String)>,
    blocks: Vec<Block>,
}

impl Block {
    fn new(header: String) -> Self {
        Self { header, arguments: Vec::new(), blocks: Vec::new() }
    }

    fn set(&mut self, name: &str, value: &Json) -> &mut Self {
        self.arguments.extend((!value.is_null()).then(|| (name.to_owned(), hcl(value))));
        self
    }

    fn block(&mut self, header: &str) -> &mut Self {
        self.blocks.push_mut(Self::new(header.to_owned()))
    }

    fn keys(&mut self, table: &Json) -> &mut Self {
        self.set("hash_key", &table["KeySchema"][0]["AttributeName"])
            .set("range_key", &table["KeySchema"][1]["AttributeName"])
    }

    /// The older two arguments where they suffice, since every provider version has them.
    fn key_schema(&mut self, index: &Json) -> &mut Self {
        let key = elements(&index["KeySchema"]);
        if key.len() == 1 || (key.len() == 2 && key[1]["KeyType"] == "RANGE") {
            return self.keys(index);
        }
        for part in key {
            self.block("key_schema")
                .set("attribute_name", &part["AttributeName"])
                .set("key_type", &part["KeyType"]);
        }
        self
    }

    fn capacity(&mut self, owner: &Json) -> &mut Self {
        let units = &owner["ProvisionedThroughput"];
        self.set("read_capacity", &units["ReadCapacityUnits"])
            .set("write_capacity", &units["WriteCapacityUnits"])
    }

    fn render(&self, indent: &str) -> String {
        let width = self.arguments.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let arguments = self
            .arguments
            .iter()
            .map(|(name, value)| format!("{indent}  {name:width$} = {value}\n"));
        let blocks =
            self.blocks.iter().map(|block| format!("\n{}", block.render(&format!("{indent}  "))));
        format!(
            "{indent}{} {{\n{}{indent}}}\n",
            self.header,
            arguments.chain(blocks).collect::<String>()
        )
    }
}
