//! The routes.

use std::collections::BTreeMap;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use dynasharp::prelude::*;
use dynasharp::{Cursor, CursorKey};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, DynamoEntity)]
#[dynamo(partition_key = "CATALOG", sort_key = "PRODUCT#{sku}")]
struct Product {
    #[serde(default)]
    sku: String,
    name: String,
    price_cents: u32,
    stock: u32,
    #[dynamo(version)]
    version: u64,
}

#[derive(Serialize, DynamoEntity)]
#[dynamo(partition_key = "ORDER#{id}", sort_key = "ORDER")]
struct Order {
    id: String,
    quantities: BTreeMap<String, u32>,
    total_cents: u64,
}

#[derive(Clone)]
struct Shop {
    table: Table,
    cursor_key: CursorKey,
}

pub async fn app(client: &Client) -> dynasharp::Result<Router> {
    let table = client.table("Shop");
    table
        .create_table()
        .including::<Product>()
        .including::<Order>()
        .if_not_exists()
        .wait_until_active()
        .send()
        .await?;
    let routes = Router::new()
        .route("/products", get(list))
        .route("/products/{sku}", put(save))
        .route("/orders/{id}", post(check_out));
    Ok(routes.with_state(Shop { table, cursor_key: CursorKey::random() }))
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
}

async fn list(
    State(shop): State<Shop>,
    Query(paging): Query<Paging>,
) -> Result<Json<Listing>, Failure> {
    let cursor = paging.cursor.map(|text| Cursor::open(&text, &shop.cursor_key)).transpose()?;
    let in_stock = shop.table.query(Product::partition()).filter(Product::STOCK.gt(0));
    let page = in_stock.page(paging.limit.unwrap_or(20).clamp(1, 100), cursor).await?;
    Ok(Json(Listing {
        products: page.items,
        next: page.next.map(|cursor| cursor.seal(&shop.cursor_key)),
    }))
}

/// The body carries the version that the client last saw, or 0 for a new product.
async fn save(
    State(shop): State<Shop>,
    Path(sku): Path<String>,
    Json(product): Json<Product>,
) -> Result<Json<Product>, Failure> {
    let mut product = Product { sku, ..product };
    product.version = shop.table.put(&product).send().await?;
    Ok(Json(product))
}

/// The client chooses the order's id, so that sending it twice does not order twice.
async fn check_out(
    State(shop): State<Shop>,
    Path(id): Path<String>,
    Json(quantities): Json<BTreeMap<String, u32>>,
) -> Result<Json<Order>, Failure> {
    let table = &shop.table;
    let products = table.batch_get(quantities.keys().map(Product::key)).consistent().send().await?;
    let (mut total_cents, mut takings) = (0_u64, Vec::new());
    for (product, quantity) in products.into_iter().zip(quantities.values()) {
        let product = product.ok_or(Failure(StatusCode::NOT_FOUND, "no such product"))?;
        total_cents =
            total_cents.saturating_add(u64::from(product.price_cents) * u64::from(*quantity));
        let taking = table.update(product.primary_key()).subtract(Product::STOCK, quantity);
        takings.push(taking.condition(Product::PRICE_CENTS.eq(product.price_cents)));
    }
    let order = Order { id, quantities, total_cents };
    table.client().transact_write().step(table.create(&order)).steps(takings).send().await?;
    Ok(Json(order))
}

struct Failure(StatusCode, &'static str);

impl From<dynasharp::Error> for Failure {
    fn from(error: dynasharp::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidCursor => Self(StatusCode::BAD_REQUEST, "the cursor is not valid"),
            ErrorKind::InvalidValue | ErrorKind::InvalidRequest => {
                Self(StatusCode::BAD_REQUEST, "the request is too large or not valid")
            }
            ErrorKind::NotFound => Self(StatusCode::NOT_FOUND, "no such product"),
            ErrorKind::VersionConflict => {
                Self(StatusCode::CONFLICT, "someone else changed the product")
            }
            ErrorKind::AlreadyExists => {
                Self(StatusCode::CONFLICT, "the order has been placed already")
            }
            ErrorKind::OutOfRange => Self(StatusCode::CONFLICT, "not enough in stock"),
            ErrorKind::ConditionFailed => Self(StatusCode::CONFLICT, "a price has changed"),
            _ => {
                eprintln!("{error}");
                Self(StatusCode::SERVICE_UNAVAILABLE, "try again")
            }
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}
