//! A shop in one table: create it, see drift, write, update and query.
//!
//! It runs on the embedded engine. With `--aws` it uses the AWS configuration of the environment,
//! and leaves a table called `dynasharp-shop` there.

use std::collections::BTreeSet;

use dynasharp::prelude::*;
use jiff::Timestamp;

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer_id}", sort_key = "PROFILE")]
struct Customer {
    customer_id: String,
    name: String,
}

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "PRODUCT#{sku}", sort_key = "DETAILS")]
struct Product {
    sku: String,
    stock: u32,
}

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer_id}", sort_key = "ORDER#{number}")]
#[dynamo(global_index(by_status, partition_key = "STATUS#{status}", sort_key = "{placed_at}"))]
struct Order {
    customer_id: String,
    number: u32,
    status: Status,
    placed_at: Timestamp,
    total_cents: i64,
    lines: Vec<Line>,
    promo_codes: BTreeSet<String>,
    note: Option<String>,
    #[dynamo(ttl)]
    expires_at: Option<Timestamp>,
    #[dynamo(version)]
    version: u64,
}

#[derive(Debug, DynamoValue)]
enum Status {
    Placed,
    Paid,
}

#[derive(Debug, DynamoValue)]
struct Line {
    sku: String,
    quantity: u32,
}

#[derive(Debug, DynamoEntitySet)]
enum Shop {
    Customer(Customer),
    Product(Product),
    Order(Order),
}

/// An entity for next quarter, whose index the table does not have yet.
#[derive(DynamoEntity)]
#[dynamo(partition_key = "PRODUCT#{sku}", sort_key = "REVIEW#{author}")]
#[dynamo(global_index(by_author, partition_key = "AUTHOR#{author}", sort_key = "{sku}"))]
struct Review {
    sku: String,
    author: String,
    stars: u8,
}

fn order(number: u32) -> Order {
    Order {
        customer_id: "alice".into(),
        number,
        status: Status::Placed,
        placed_at: Timestamp::now(),
        total_cents: 1999,
        lines: vec![Line { sku: "TEA".into(), quantity: 1 }],
        promo_codes: ["SAVE10".into()].into(),
        note: Some("ring twice".into()),
        expires_at: None,
        version: 0,
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = match std::env::args().nth(1).as_deref() {
        None => Client::embedded().await?,
        Some("--aws") => {
            Client::new(&aws_config::load_defaults(aws_config::BehaviorVersion::latest()).await)
        }
        Some(_) => return Err("usage: shop [--aws]".into()),
    };
    let shop = client.table("dynasharp-shop");

    println!("1. Create one table for customers, products and orders");
    let outcome =
        shop.create_table().including::<Shop>().if_not_exists().wait_until_active().send().await?;
    let indexes: Vec<_> = outcome
        .table
        .global_secondary_indexes()
        .iter()
        .filter_map(|index| index.index_name())
        .collect();
    println!(
        "   created: {}, indexes: {indexes:?}, TTL turned on: {}",
        outcome.created, outcome.time_to_live_enabled
    );

    println!("2. Check it against a model that also has reviews");
    for drift in shop.create_table().including::<Shop>().including::<Review>().check().await?.drift
    {
        println!("   drift: {drift}");
    }

    println!("3. Write a customer, a product and an order");
    shop.put(&Customer { customer_id: "alice".into(), name: "Alice".into() }).send().await?;
    shop.put(&Product { sku: "MUG".into(), stock: 3 }).send().await?;
    let last = shop.query(Order::partition("alice")).consistent().descending().first().await?;
    let number = last.map_or(1, |order| order.number + 1);
    shop.create(&order(number)).send().await?;
    if let Err(error) = shop.create(&order(number)).send().await {
        println!("   creating order {number} again: {:?}", error.kind());
    }

    println!("4. Pay for the order and add a mug, if it is still unpaid");
    let paid = shop
        .update(Order::key("alice", number))
        .set(Order::STATUS, Status::Paid)
        .add(Order::TOTAL_CENTS, 499)
        .append(Order::LINES, [Line { sku: "MUG".into(), quantity: 1 }])
        .delete(Order::PROMO_CODES, ["SAVE10"])
        .remove(Order::NOTE)
        .condition(Order::STATUS.eq(Status::Placed))
        .return_new()
        .send()
        .await?;
    println!(
        "   {:?}, {} cents, {} lines, version {}",
        paid.status,
        paid.total_cents,
        paid.lines.len(),
        paid.version
    );

    println!("5. Query the index, whose key followed the status");
    for status in [Status::Placed, Status::Paid] {
        let label = format!("{status:?}");
        let orders = shop.query(Order::by_status(status)).all().await?;
        println!(
            "   {label}: orders {:?}",
            orders.iter().map(|order| order.number).collect::<Vec<_>>()
        );
    }

    println!("6. Read all of Alice's partition");
    for item in shop.query(Order::partition("alice")).of::<Shop>().all().await? {
        match item {
            Shop::Customer(customer) => println!("   customer {}", customer.name),
            Shop::Order(order) => println!("   order {}", order.number),
            Shop::Product(product) => println!("   product {}", product.sku),
        }
    }
    Ok(())
}
