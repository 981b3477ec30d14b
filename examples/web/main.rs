//! A small shop service on the embedded engine: customers with unique addresses, patches, paged
//! listing, a checkout and a payment webhook. It has no retry loop of its own.
//!
//! ```text
//! cargo run --example web
//! curl -X PUT localhost:3000/products/TEA -H 'content-type: application/json' \
//!      -d '{"name": "Tea", "price_cents": 450, "stock": 3, "version": 0}'
//! curl 'localhost:3000/products?limit=10'
//! ```

mod failure;
mod model;
mod service;
#[cfg(test)]
mod tests;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let app = service::app(&dynasharp::Client::embedded().await?).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
