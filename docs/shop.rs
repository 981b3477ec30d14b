//! The model that the manual's examples import as `shop`.

use std::collections::{BTreeMap, BTreeSet};

pub use dynasharp::Result;
pub use dynasharp::prelude::*;
pub use jiff::Timestamp;

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer_id}", sort_key = "PROFILE")]
pub struct Customer {
    pub customer_id: String,
    pub name: String,
    pub ship_to: Address,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "PRODUCT#{sku}", sort_key = "DETAILS")]
pub struct Product {
    pub sku: String,
    pub stock: u32,
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer_id}", sort_key = "ORDER#{number}")]
#[dynamo(global_index(by_status, partition_key = "STATUS#{status}", sort_key = "{placed_at}"))]
pub struct Order {
    pub customer_id: String,
    pub number: u32,
    pub status: Status,
    pub placed_at: Timestamp,
    pub total_cents: i64,
    pub lines: Vec<Line>,
    pub promo_codes: BTreeSet<String>,
    pub note: Option<String>,
    #[dynamo(ttl)]
    pub expires_at: Option<Timestamp>,
    #[dynamo(version)]
    pub version: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, DynamoValue, serde::Deserialize)]
pub enum Status {
    Placed,
    Paid,
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
pub struct Line {
    pub sku: String,
    pub quantity: u32,
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
pub struct Address {
    pub city: String,
}

#[derive(Debug, Clone, PartialEq, DynamoEntitySet)]
pub enum Shop {
    Customer(Customer),
    Product(Product),
    Order(Order),
}
