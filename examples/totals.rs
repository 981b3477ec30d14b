//! Keeps each customer's total from the changes to their orders.

use std::time::Duration;

use dynasharp::prelude::*;
use dynasharp::stream::Change;
use dynasharp::{Result, StreamViewType};

#[derive(DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer}", sort_key = "ORDER#{number}")]
struct Order {
    customer: String,
    number: u32,
    cents: i64,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer}", sort_key = "TOTAL")]
struct Total {
    customer: String,
    cents: i64,
}

/// Marks a change as counted, since a stream may deliver it again.
#[derive(DynamoEntity)]
#[dynamo(partition_key = "COUNTED#{customer}#{number}", sort_key = "{sequence_number}")]
struct Counted {
    customer: String,
    number: u32,
    sequence_number: String,
    #[dynamo(ttl)]
    until: std::time::SystemTime,
}

async fn count(shop: &Table, change: Change<Order>) -> Result<()> {
    let OrderKey { customer, number } = Order::parse_key(&change.key)?;
    let (old, new) = change.kind.into_images();
    let difference = new.map_or(0, |order| order.cents) - old.map_or(0, |order| order.cents);
    let total = shop.upsert(Total::key(&customer)).add(Total::CENTS, difference);
    let until = change.time + Duration::from_hours(48);
    let counted =
        Counted { customer, number, sequence_number: change.sequence_number.to_string(), until };
    match shop.client().transact_write().step(shop.create(&counted)).step(total).send().await {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let shop = Client::embedded().await?.table("Shop");
    let entities = Schema::new().including::<Order>().including::<Total>().including::<Counted>();
    shop.create_table().schema(&entities.stream(StreamViewType::NewAndOldImages)).send().await?;

    for (customer, number, cents) in [("alice", 1, 1000), ("alice", 2, 250), ("bob", 1, 700)] {
        shop.create(&Order { customer: customer.into(), number, cents }).send().await?;
    }
    shop.update(Order::key("alice", 1)).add(Order::CENTS, 499).send().await?;
    shop.delete(Order::key("bob", 1)).send().await?;

    for reading in ["first reading", "the same changes again"] {
        let mut changes = shop.changes::<Order>().start().await?;
        // A real reader never stops, and stores `changes.checkpoint()` now and then.
        while let Ok(Some(change)) =
            tokio::time::timeout(Duration::from_secs(1), changes.next()).await
        {
            count(&shop, change?).await?;
        }
        println!("{reading}:");
        for total in shop.scan::<Total>().all().await? {
            println!("  {} has ordered for {} cents", total.customer, total.cents);
        }
    }
    Ok(())
}
