//! Adopts a table that other code wrote: `cargo run --example adopt -- FILE`.
//!
//! `FILE` is the NoSQL Workbench model `AnOnlineShop_14.json`, from Amazon's repository
//! aws-samples/amazon-dynamodb-design-patterns. Its items are loaded unchanged, and then read as
//! typed entities.

mod model;
mod workbench;

use std::collections::BTreeMap;
use std::error::Error;
use std::process::ExitCode;

use dynasharp::prelude::*;
use model::{OnlineShop, Order, OrderItem, Shipment, Stock};

fn tally(items: &[OnlineShop]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    items.iter().for_each(|item| *counts.entry(item.kind()).or_default() += 1);
    counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
}

async fn adopt(path: &str) -> Result<(), Box<dyn Error>> {
    let model = workbench::read(path).map_err(|error| format!("{path}: {error}"))?;
    let shop = Client::embedded().await?.table(model.table_name).with_keys("PK", "SK");
    let schema = Schema::new().including::<OnlineShop>();
    shop.create_table().schema(&schema).wait_until_active().send().await?;
    shop.batch_write().put_all(&model.items).send().await?;
    println!("Loaded {} items into {}", model.items.len(), shop.name());

    let order = shop.query(Order::partition("12345")).of::<OnlineShop>().all().await?;
    println!("Partition o#12345: {} items: {}", order.len(), tally(&order));

    let shipments = shop.query(Shipment::partition("12345")).all().await?;
    println!(
        "Shipments of that order: {}",
        shipments.iter().map(|s| &*s.shipment_id).collect::<Vec<_>>().join(", ")
    );

    let stock = shop.query(Stock::partition("99887")).all().await?;
    let stock: Vec<_> = stock
        .iter()
        .map(|stock| format!("{} in warehouse {}", stock.quantity, stock.warehouse_id))
        .collect();
    println!("Stock of product 99887: {}", stock.join(", "));

    let shipment = shop.query(Shipment::by_id("98765")).of::<OnlineShop>().all().await?;
    println!("Shipment 98765 through GSI1: {}", tally(&shipment));

    println!(
        "Order items of customer 12345 through GSI2: {}",
        shop.query(OrderItem::by_customer("12345")).all().await?.len()
    );

    let audit = shop.audit(&schema).send().await?;
    println!("Audit: {audit}");
    for key in &audit.wrong_index_keys.sample_keys {
        println!("  {}", key.to_json()?);
    }
    let in_index = || shop.query(Stock::by_warehouse("12376")).count();
    println!("Stock of warehouse 12376 in GSI2: {}", in_index().await?);
    println!("Backfill: {}", shop.backfill(&schema).send().await?);
    println!("Stock of warehouse 12376 in GSI2: {}", in_index().await?);
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match std::env::args().nth(1) {
        Some(path) => adopt(&path).await,
        None => Err("usage: adopt FILE".into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
