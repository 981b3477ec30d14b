//! Several kinds of change in one call, starting from no item.

use std::collections::BTreeSet;

use dynasharp::ops::{Update, returning};
use dynasharp::prelude::*;

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "CART#{id}", partition_key_attribute = "CartPK")]
#[dynamo(sort_key = "SUMMARY", sort_key_attribute = "CartSK")]
struct Cart {
    id: String,
    total_cents: u64,
    lines: Vec<Line>,
    promo_codes: BTreeSet<String>,
    item_count: u32,
}

#[derive(Debug, DynamoValue)]
struct Line {
    sku: String,
    cents: u64,
}

fn add_line(
    carts: &Table,
    sku: &str,
    cents: u64,
) -> Update<Cart, returning::Nothing, returning::MaybeOld> {
    carts
        .upsert(Cart::key("c1"))
        .append(Cart::LINES, [Line { sku: sku.into(), cents }])
        .set(Cart::TOTAL_CENTS, Cart::TOTAL_CENTS + cents)
        .add(Cart::ITEM_COUNT, 1)
        .delete(Cart::PROMO_CODES, ["EMPTYCART"])
}

async fn show<O>(
    title: &str,
    update: Update<Cart, returning::Nothing, O>,
) -> Result<(), Box<dyn std::error::Error>> {
    let request: serde_json::Value = serde_json::from_str(&update.to_request_json()?)?;
    println!("{title}");
    for member in [
        "UpdateExpression",
        "ConditionExpression",
        "ExpressionAttributeNames",
        "ExpressionAttributeValues",
    ] {
        println!("  {member}: {}", request[member]);
    }
    println!("  => {:?}\n", update.return_new().send().await?);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let carts = Client::embedded().await?.table("Carts");
    carts.create_table().including::<Cart>().wait_until_active().send().await?;

    show("A first line creates the cart", add_line(&carts, "TEA", 450)).await?;
    show(
        "Two promo codes",
        carts.update(Cart::key("c1")).add(Cart::PROMO_CODES, ["EMPTYCART", "SAVE10"]),
    )
    .await?;
    show("The same call as the first, on a cart that exists", add_line(&carts, "MUG", 1200)).await
}
