//! A DynamoDB whose calls take time and use capacity. It knows just the requests that the cases make.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_types::SdkConfig;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const PAGE_BYTES: usize = 1024 * 1024;
const PARTITION_WRITES: f64 = 1000.0;

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub seed: u64,
    /// A call's time is log-normal with this median and spread.
    pub median_millis: f64,
    pub spread: f64,
    /// This share of calls takes 10 to 50 times the median.
    pub outliers: f64,
    /// How many items there are to read, the size that each counts as, and the share that a filter passes.
    pub items: usize,
    pub item_bytes: usize,
    pub passing: f64,
    /// The table's units a second, for reads and for writes, and how many seconds' worth it saves up.
    pub capacity: f64,
    pub burst_seconds: f64,
}

impl Setup {
    pub const USUAL: Self = Self {
        seed: 1,
        median_millis: 4.0,
        spread: 0.2,
        outliers: 0.015,
        items: 0,
        item_bytes: 1000,
        passing: 0.1,
        capacity: f64::MAX,
        burst_seconds: 1.0,
    };
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Bill {
    pub requests: usize,
    pub throttled: usize,
    pub read_units: f64,
    pub written: usize,
    pub in_flight: usize,
    pub most_in_flight: usize,
}

#[derive(Debug)]
struct Bucket {
    tokens: f64,
    at: Instant,
}

#[derive(Debug)]
pub struct State {
    pub setup: Setup,
    pub bill: Bill,
    rng: fastrand::Rng,
    buckets: HashMap<String, Bucket>,
    /// The one item that updates change.
    pub count: u64,
}

#[derive(Clone, Debug)]
pub struct Service(Arc<Mutex<State>>);

impl Service {
    pub fn new(setup: Setup) -> Self {
        let (rng, buckets) = (fastrand::Rng::with_seed(setup.seed), HashMap::new());
        Self(Arc::new(Mutex::new(State { setup, bill: Bill::default(), rng, buckets, count: 0 })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn bill(&self) -> Bill {
        self.state().bill
    }

    pub fn config(&self) -> SdkConfig {
        let connector = SharedHttpConnector::new(self.clone());
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static("eu-west-1"))
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                "model", "model", None, None, "model",
            )))
            .http_client(http_client_fn(move |_, _| connector.clone()))
            .build()
    }
}

fn refusal(code: &str) -> (u16, Value) {
    (400, json!({ "__type": format!("com.amazonaws.dynamodb.v20120810#{code}"), "message": "" }))
}

fn number(value: &Value) -> Option<usize> {
    value["N"].as_str()?.parse().ok()
}

impl State {
    fn latency(&mut self) -> f64 {
        let normal = (0..12).map(|_| self.rng.f64()).sum::<f64>() - 6.0;
        let (usual, outlier) = ((self.setup.spread * normal).exp(), 10.0 + 40.0 * self.rng.f64());
        self.setup.median_millis
            * if self.rng.f64() < self.setup.outliers { outlier } else { usual }
    }

    fn take(&mut self, bucket: &str, rate: f64, units: f64) -> bool {
        let (most, now) = (rate * self.setup.burst_seconds, Instant::now());
        let bucket =
            self.buckets.entry(bucket.to_owned()).or_insert(Bucket { tokens: most, at: now });
        (bucket.tokens, bucket.at) =
            ((bucket.tokens + rate * (now - bucket.at).as_secs_f64()).min(most), now);
        // A request that finds a unit left may take more than there is.
        let is_allowed = bucket.tokens >= 1.0;
        bucket.tokens -= if is_allowed { units } else { 0.0 };
        is_allowed
    }

    fn write(&mut self, item: &Value) -> bool {
        let units = self.setup.item_bytes.div_ceil(1024) as f64;
        let is_allowed = self.take(&item["pk"].to_string(), PARTITION_WRITES, units)
            && self.take("writes", self.setup.capacity, units);
        self.bill.written += usize::from(is_allowed);
        is_allowed
    }

    fn read(&mut self, items: usize, request: &Value) -> Option<f64> {
        let units = (items * self.setup.item_bytes).div_ceil(4096).max(1) as f64;
        let units = if request["ConsistentRead"] == true { units } else { units / 2.0 };
        self.take("reads", self.setup.capacity, units).then_some(())?;
        self.bill.read_units += units;
        Some(units)
    }

    fn passes(&self, n: usize) -> bool {
        fastrand::Rng::with_seed(self.setup.seed << 32 | n as u64).f64() < self.setup.passing
    }

    fn item(&self, pk: &Value, n: usize) -> Value {
        json!({ "pk": pk, "n": { "N": n.to_string() }, "passes": { "BOOL": self.passes(n) }, "count": { "N": self.count.to_string() } })
    }

    /// The reply, and how many items it went through.
    fn page(&mut self, request: &Value) -> Option<(Value, usize)> {
        let [segment, segments] = [("Segment", 0), ("TotalSegments", 1)]
            .map(|(name, or)| request[name].as_u64().unwrap_or(or) as usize);
        let [first, end] = [segment, segment + 1].map(|at| self.setup.items * at / segments);
        let start = number(&request["ExclusiveStartKey"]["n"]).map_or(first, |last| last + 1);
        let limit = (PAGE_BYTES / self.setup.item_bytes)
            .min(request["Limit"].as_u64().unwrap_or(u64::MAX) as usize);
        let (looked_at, pk) = (start..end.min(start + limit), json!({ "S": "a" }));
        self.read(looked_at.len(), request)?;
        let matches =
            looked_at.clone().filter(|n| request["FilterExpression"].is_null() || self.passes(*n));
        let items: Vec<_> = matches.map(|n| self.item(&pk, n)).collect();
        let mut reply =
            json!({ "Count": items.len(), "Items": items, "ScannedCount": looked_at.len() });
        if looked_at.len() == limit {
            reply["LastEvaluatedKey"] =
                json!({ "pk": pk, "n": { "N": (looked_at.end - 1).to_string() } });
        }
        Some((reply, looked_at.len()))
    }

    /// `None` if it is throttled.
    fn answer(&mut self, operation: &str, request: &Value) -> Option<((u16, Value), usize)> {
        let (reply, items) = match operation {
            "GetItem" => {
                let units = self.read(1, request)?;
                let item = self.item(&request["Key"]["pk"], number(&request["Key"]["n"])?);
                (json!({ "Item": item, "ConsumedCapacity": { "CapacityUnits": units } }), 1)
            }
            "Query" | "Scan" => self.page(request)?,
            "PutItem" => self.write(&request["Item"]).then(|| (json!({}), 1))?,
            "DeleteItem" => self.write(&request["Key"]).then(|| (json!({}), 1))?,
            "UpdateItem" => {
                // It sets the count to one more than the count that it is guarded on.
                let new = request["ExpressionAttributeValues"]
                    .as_object()?
                    .values()
                    .filter_map(number)
                    .max()?;
                if new as u64 != self.count + 1 {
                    let (status, mut body) = refusal("ConditionalCheckFailedException");
                    body["Item"] = self.item(&request["Key"]["pk"], 0);
                    return Some(((status, body), 1));
                }
                self.count += 1;
                (json!({}), 1)
            }
            "BatchWriteItem" => {
                let (table, all) = request["RequestItems"].as_object()?.iter().next()?;
                let all = all.as_array()?;
                let left: Vec<_> =
                    all.iter().filter(|put| !self.write(&put["PutRequest"]["Item"])).collect();
                (left.len() < all.len()).then_some(())?;
                self.bill.throttled += usize::from(!left.is_empty());
                (
                    json!({ "UnprocessedItems": if left.is_empty() { json!({}) } else { json!({ table: left }) } }),
                    all.len(),
                )
            }
            "BatchGetItem" => {
                let (table, asked) = request["RequestItems"].as_object()?.iter().next()?;
                let (taken, left): (Vec<_>, Vec<_>) =
                    asked["Keys"].as_array()?.iter().partition(|_| self.read(1, asked).is_some());
                let items: Vec<_> = taken
                    .iter()
                    .map(|key| self.item(&key["pk"], number(&key["n"]).unwrap()))
                    .collect();
                (!items.is_empty()).then_some(())?;
                (
                    json!({ "Responses": { table: items }, "UnprocessedKeys": { table: { "Keys": left } } }),
                    taken.len(),
                )
            }
            _ => panic!("the model has no {operation}"),
        };
        Some(((200, reply), items))
    }
}

struct Flight(Service);

impl Drop for Flight {
    fn drop(&mut self) {
        self.0.state().bill.in_flight -= 1;
    }
}

impl HttpConnector for Service {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let operation = request.headers().get("x-amz-target").unwrap().split_once('.').unwrap().1;
        let body = serde_json::from_slice(request.body().bytes().unwrap()).unwrap();
        let mut state = self.state();
        let bill = &mut state.bill;
        (bill.requests, bill.in_flight) = (bill.requests + 1, bill.in_flight + 1);
        bill.most_in_flight = bill.most_in_flight.max(bill.in_flight);
        let ((status, reply), items) = state.answer(operation, &body).unwrap_or_else(|| {
            state.bill.throttled += 1;
            (refusal("ProvisionedThroughputExceededException"), 0)
        });
        // A megabyte takes 40 ms.
        let millis =
            state.latency() + 40.0 * (items * state.setup.item_bytes) as f64 / PAGE_BYTES as f64;
        let flight = Flight(self.clone());
        HttpConnectorFuture::new(async move {
            sleep(Duration::from_secs_f64(millis / 1000.0)).await;
            drop(flight);
            Ok(HttpResponse::new(status.try_into().unwrap(), reply.to_string().into()))
        })
    }
}
