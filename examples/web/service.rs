//! The routes.

use std::collections::BTreeMap;

use axum::extract::{Path, Query, State};
use axum::routing::{get, patch, post, put};
use axum::{Json, Router};
use dynasharp::prelude::*;
use dynasharp::{Cursor, CursorKey};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::model::{Customer, EditCustomer, Order, Product, Shop};

type Reply<T> = Result<Json<T>, Failure>;

#[derive(Clone)]
struct App {
    table: Table,
    cursor_key: CursorKey,
}

pub async fn app(client: &Client) -> dynasharp::Result<Router> {
    let table = client.table("Shop");
    table.create_table().including::<Shop>().if_not_exists().wait_until_active().send().await?;
    let routes = Router::new()
        .route("/products", get(list))
        .route("/products/{sku}", put(save))
        .route("/products/{sku}/discount", post(discount))
        .route("/customers", post(sign_up))
        .route("/customers/{id}", patch(edit).delete(forget))
        .route("/customers/{customer}/orders/{id}", post(check_out))
        .route("/addresses/{email}", get(find))
        .route("/payments", post(payment));
    Ok(routes.with_state(App { table, cursor_key: CursorKey::random() }))
}

#[derive(Deserialize)]
struct Paging {
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Serialize)]
struct Listing {
    products: Vec<Product>,
    next: Option<String>,
    previous: Option<String>,
}

async fn list(State(app): State<App>, Query(paging): Query<Paging>) -> Reply<Listing> {
    let cursor = paging.cursor.map(|text| Cursor::open(&text, &app.cursor_key)).transpose()?;
    let in_stock = app.table.query(Product::partition()).filter(Product::STOCK.gt(0));
    let page = in_stock.page(paging.limit.unwrap_or(20).clamp(1, 100), cursor).await?;
    let seal = |cursor: Cursor| cursor.seal(&app.cursor_key);
    Ok(Json(Listing {
        products: page.items,
        next: page.next.map(seal),
        previous: page.previous.map(seal),
    }))
}

/// The body carries the version that the client last saw, or 0 for a new product.
async fn save(
    State(app): State<App>,
    Path(sku): Path<String>,
    Json(product): Json<Product>,
) -> Reply<Product> {
    let mut product = Product { sku, ..product };
    app.table.save(&mut product).send().await?;
    Ok(Json(product))
}

async fn discount(
    State(app): State<App>,
    Path(sku): Path<String>,
    Json(cents): Json<u32>,
) -> Reply<Product> {
    let discount = app.table.try_modify(Product::key(sku), |product| {
        if cents > product.price_cents / 2 {
            return Err(Failure::conflict("a discount is at most half the price"));
        }
        product.price_cents -= cents;
        Ok(())
    });
    discount.send().await.map(Json)
}

async fn sign_up(State(app): State<App>, Json(customer): Json<Customer>) -> Reply<Customer> {
    Ok(Json(app.table.create(&customer).return_new().send().await?))
}

async fn find(State(app): State<App>, Path(email): Path<String>) -> Reply<Customer> {
    app.table.get(Customer::by_email(email)).send().await?.map(Json).ok_or_else(Failure::missing)
}

#[derive(Deserialize)]
struct Seen {
    version: u64,
}

async fn edit(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(seen): Query<Seen>,
    Json(edit): Json<EditCustomer>,
) -> Reply<Customer> {
    let update = app.table.update(Customer::key(id)).patch(edit).if_version(seen.version);
    Ok(Json(update.return_new().send().await?))
}

/// Deletes the customer and their orders, which frees the address.
async fn forget(State(app): State<App>, Path(id): Path<String>) -> Reply<u64> {
    Ok(Json(app.table.query(Customer::partition(id)).of::<Shop>().delete_all().await?))
}

/// The client chooses the order's id, so that sending it twice does not order twice.
async fn check_out(
    State(app): State<App>,
    Path((customer, id)): Path<(String, String)>,
    Json(quantities): Json<BTreeMap<String, u32>>,
) -> Reply<Order> {
    let (table, customer, id, quantities) = (&app.table, &customer, &id, &quantities);
    let check_out = table.client().transact(|tx| async move {
        let mut total_cents = 0_u64;
        for (sku, quantity) in quantities {
            let product =
                tx.get(table.get(Product::key(sku))).await?.ok_or_else(Failure::missing)?;
            total_cents =
                total_cents.saturating_add(u64::from(product.price_cents) * u64::from(*quantity));
            tx.step(table.update(Product::key(sku)).subtract(Product::STOCK, quantity));
        }
        let order = Order {
            customer: customer.clone(),
            id: id.clone(),
            quantities: quantities.clone(),
            total_cents,
        };
        tx.step(table.create(&order));
        tx.step(
            table.update(Customer::key(customer)).subtract(Customer::CREDIT_CENTS, total_cents),
        );
        Ok(Json(order))
    });
    check_out.send().await
}

#[derive(Deserialize)]
struct Payment {
    event: String,
    customer: String,
    cents: u64,
}

/// A payment provider sends an event again until it has had an answer, perhaps days later.
async fn payment(
    State(App { table, .. }): State<App>,
    Json(payment): Json<Payment>,
) -> Reply<&'static str> {
    let credit =
        table.update(Customer::key(payment.customer)).add(Customer::CREDIT_CENTS, payment.cents);
    match table.client().transact_write().step(credit).once(&table, payment.event).send().await? {
        Once::Applied(()) => Ok(Json("credited")),
        Once::Repeat => Ok(Json("credited before")),
    }
}
