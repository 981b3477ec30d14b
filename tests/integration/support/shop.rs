//! A shop in one table.

use std::collections::{BTreeMap, BTreeSet};

use dynasharp::prelude::*;
use jiff::Timestamp;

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

#[derive(Debug, Clone, Copy, PartialEq, DynamoValue)]
pub enum Status {
    Placed,
    Paid,
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
pub struct Line {
    pub sku: String,
    pub quantity: u32,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer_id}", sort_key = "PROFILE")]
pub struct Customer {
    pub customer_id: String,
    pub name: String,
    pub ship_to: Option<Address>,
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
pub struct Address {
    pub city: String,
    pub zip: String,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "PRODUCT#{sku}", sort_key = "DETAILS")]
pub struct Product {
    pub sku: String,
    pub stock: u32,
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, DynamoEntitySet)]
pub enum Shop {
    Customer(Customer),
    Order(Order),
    Product(Box<Product>),
}

pub fn line(sku: &str) -> Line {
    Line { sku: sku.into(), quantity: 1 }
}

pub fn order(customer: &str, number: u32) -> Order {
    Order {
        customer_id: customer.into(),
        number,
        status: Status::Placed,
        placed_at: Timestamp::from_second(1_800_000_000 + i64::from(number)).unwrap(),
        total_cents: 1000,
        lines: vec![line("TEA")],
        promo_codes: ["SAVE10".into()].into(),
        note: Some("ring twice".into()),
        expires_at: None,
        version: 0,
    }
}

pub fn customer(id: &str) -> Customer {
    Customer { customer_id: id.into(), name: id.to_uppercase(), ship_to: None }
}

pub fn product(sku: &str, stock: u32) -> Product {
    Product { sku: sku.into(), stock, labels: BTreeMap::new() }
}
