//! The entities, and the rules that hold for them.

use std::collections::BTreeMap;

use dynasharp::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, DynamoEntity)]
#[dynamo(partition_key = "CATALOG", sort_key = "PRODUCT#{sku}")]
pub struct Product {
    #[serde(default)]
    pub sku: String,
    pub name: String,
    pub price_cents: u32,
    pub stock: u32,
    #[dynamo(version)]
    pub version: u64,
}

#[derive(Serialize, Deserialize, DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{id}", sort_key = "CUSTOMER")]
#[dynamo(unique(by_email, key = "EMAIL#{email:fold}"), ignore_serde)]
pub struct Customer {
    pub id: String,
    #[dynamo(validate = is_email)]
    pub email: String,
    #[dynamo(immutable)]
    pub country: String,
    pub nickname: Option<String>,
    #[serde(skip_deserializing)]
    pub credit_cents: u64,
    #[serde(skip_deserializing)]
    #[dynamo(version)]
    pub version: u64,
}

fn is_email(text: &str) -> Result<(), &'static str> {
    if text.contains('@') { Ok(()) } else { Err("an e-mail address has an @") }
}

/// All that a customer may change.
#[derive(Deserialize, DynamoPatch)]
#[dynamo(entity = Customer)]
pub struct EditCustomer {
    email: Option<String>,
    #[serde(default)]
    nickname: Patch<String>,
}

#[derive(Serialize, DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer}", sort_key = "ORDER#{id}")]
pub struct Order {
    pub customer: String,
    pub id: String,
    pub quantities: BTreeMap<String, u32>,
    pub total_cents: u64,
}

#[derive(DynamoEntitySet)]
pub enum Shop {
    Product(Product),
    Customer(Customer),
    Order(Order),
}
