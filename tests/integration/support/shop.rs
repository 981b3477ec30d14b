//! The manual's shop, with a customer whose address is optional.

use std::collections::BTreeMap;

use dynasharp::prelude::*;
use jiff::Timestamp;
pub use shop::{Line, Order, Product, Status};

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
