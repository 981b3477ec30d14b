//! The service over HTTP, on the embedded engine.

use axum::body::Body;
use axum::http::Request;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

struct Service(std::net::SocketAddr);

impl Service {
    async fn start() -> Self {
        let app = crate::service::app(&dynasharp::Client::embedded().await.unwrap()).await.unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, app).into_future());
        Self(address)
    }

    async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.0))
            .header("content-type", "application/json");
        let client = Client::builder(TokioExecutor::new()).build_http();
        let reply =
            client.request(request.body(Body::from(body.to_string())).unwrap()).await.unwrap();
        (
            reply.status().as_u16(),
            serde_json::from_slice(&reply.collect().await.unwrap().to_bytes()).unwrap(),
        )
    }

    async fn save(&self, sku: &str, stock: u32, version: u64) -> (u16, Value) {
        self.call(
            "PUT",
            &format!("/products/{sku}"),
            json!({ "name": sku, "price_cents": 100, "stock": stock, "version": version }),
        )
        .await
    }

    async fn sign_up(&self, id: &str, email: &str) -> (u16, Value) {
        self.call(
            "POST",
            "/customers",
            json!({ "id": id, "email": email, "country": "NO", "nickname": id }),
        )
        .await
    }

    async fn list(&self, query: &str) -> (u16, Value) {
        self.call("GET", &format!("/products?{query}"), Value::Null).await
    }
}

#[tokio::test]
async fn lists_what_is_in_stock_page_by_page() {
    let service = Service::start().await;
    for (sku, stock) in [("a", 1), ("b", 0), ("c", 0), ("d", 2), ("e", 3)] {
        service.save(sku, stock, 0).await;
    }
    let skus = |page: &Value| {
        page["products"]
            .as_array()
            .unwrap()
            .iter()
            .map(|p| p["sku"].as_str().unwrap())
            .collect::<String>()
    };
    let (_, first) = service.list("limit=2").await;
    assert_eq!(skus(&first), "ad");
    let (_, second) =
        service.list(&format!("limit=2&cursor={}", first["next"].as_str().unwrap())).await;
    assert_eq!((skus(&second).as_str(), &second["next"]), ("e", &Value::Null));
    let back = format!("limit=2&cursor={}", second["previous"].as_str().unwrap());
    assert_eq!(skus(&service.list(&back).await.1), "ad");
    assert_eq!(service.list("cursor=made-up").await.0, 400);
}

#[tokio::test]
async fn refuses_an_edit_of_a_stale_copy() {
    let service = Service::start().await;
    let first = service.save("tea", 1, 0).await.1["version"].as_u64().unwrap();
    assert_eq!(service.save("tea", 2, first).await.1["version"], first + 1);
    assert_eq!(service.save("tea", 3, first).await.0, 409);
    let discount = || service.call("POST", "/products/tea/discount", json!(40));
    assert_eq!(discount().await.1["price_cents"], 60);
    assert_eq!(discount().await.0, 409);
}

#[tokio::test]
async fn an_address_has_one_customer() {
    let service = Service::start().await;
    let ann = service.sign_up("ann", "a@example.com").await.1;
    assert_eq!(service.sign_up("bo", "A@example.com").await.1["error"], "the address is taken");
    assert_eq!(service.sign_up("bo", "none").await.1["error"], "an e-mail address has an @");

    let path = format!("/customers/ann?version={}", ann["version"]);
    let edited = service.call("PATCH", &path, json!({ "email": "b@example.com" })).await.1;
    assert_eq!(edited["nickname"], "ann");
    assert_eq!(service.call("PATCH", &path, json!({ "nickname": null })).await.0, 409);
    assert_eq!(service.call("GET", "/addresses/B@example.com", Value::Null).await.1, edited);
    assert_eq!(service.call("DELETE", "/customers/ann", Value::Null).await.1, 1);
    assert_eq!(service.sign_up("bo", "b@example.com").await.0, 200);
}

#[tokio::test]
async fn checks_out_all_or_nothing_and_once() {
    let service = Service::start().await;
    service.save("mug", 5, 0).await;
    service.save("tea", 3, 0).await;
    service.sign_up("ann", "a@example.com").await;
    let pay = || {
        service.call("POST", "/payments", json!({ "event": "e1", "customer": "ann", "cents": 550 }))
    };
    assert_eq!([pay().await.1, pay().await.1], ["credited", "credited before"]);

    let order = async |id, mug: u32, tea: u32| {
        service
            .call("POST", &format!("/customers/ann/orders/{id}"), json!({ "mug": mug, "tea": tea }))
            .await
            .1
    };
    assert_eq!(order(1, 1, 2).await["total_cents"], 300);
    assert_eq!(order(1, 1, 1).await["error"], "it exists already");
    assert_eq!(order(2, 0, 2).await["error"], "there is not enough");
    assert_eq!(order(2, 2, 1).await["error"], "there is not enough");
    let (_, listing) = service.list("").await;
    assert_eq!([&listing["products"][0]["stock"], &listing["products"][1]["stock"]], [4, 1]);
}
