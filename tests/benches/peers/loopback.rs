//! Calls a second over real HTTP on loopback, with 32 in flight. The server has the other core.

use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use bytes::Bytes;
use dynasharp::DynamoEntity;
use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::canned::{dummy_config, page, shuffled};
use crate::measure::Bench;
use crate::shapes::{Shape, Typical};
use crate::subjects::{Subject, Subjects, for_each_subject};

const IN_FLIGHT: usize = 32;
const ROUND: Duration = Duration::from_millis(400);

fn serve() -> std::net::SocketAddr {
    let mut rng = fastrand::Rng::with_seed(7);
    let items: Vec<String> =
        (0..100).map(|n| shuffled(Typical::sample(n).to_item().unwrap(), &mut rng)).collect();
    let replies = [format!(r#"{{"Item":{}}}"#, items[0]), page(&items)]
        .map(|reply| (crc32fast::hash(reply.as_bytes()), Bytes::from(reply)));
    let answer = async move |headers: HeaderMap, _body: Bytes| {
        let (checksum, reply) =
            replies[usize::from(headers["x-amz-target"].as_bytes().ends_with(b"Query"))].clone();
        ([("x-amz-crc32", checksum.to_string())], reply)
    };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let server = async move {
        axum::serve(
            tokio::net::TcpListener::from_std(listener)?,
            axum::Router::new().fallback(answer),
        )
        .await
    };
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(server)
    });
    address
}

async fn rate<T>(call: impl AsyncFn() -> T) -> f64 {
    let started = Instant::now();
    let worker = async |_| {
        let mut calls = 0_u32;
        while started.elapsed() < ROUND {
            std::hint::black_box(call().await);
            calls += 1;
        }
        calls
    };
    let calls = (0..IN_FLIGHT)
        .map(worker)
        .collect::<FuturesUnordered<_>>()
        .fold(0, async |sum, calls| sum + calls)
        .await;
    f64::from(calls) / started.elapsed().as_secs_f64()
}

pub fn run(bench: &Bench) {
    if !bench.wants("loopback") {
        return;
    }
    let http = aws_smithy_http_client::Builder::new().build_http();
    let subjects = Subjects::new(
        &dummy_config().endpoint_url(format!("http://{}", serve())).http_client(http).build(),
    );
    println!(
        "\nCalls a second, the median of three rounds.\n| loopback | new | from_sdk | serde_dynamo | by hand | modyne | ratio |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let report = |name: &str, round: &dyn Fn() -> [f64; 5]| {
        let rounds = [round(), round(), round()];
        let rates = [0, 1, 2, 3, 4].map(|at| {
            let mut rates = rounds.map(|round| round[at]);
            rates.sort_by(f64::total_cmp);
            rates[1]
        });
        let fastest = rates[2..].iter().copied().fold(0.0, f64::max);
        println!(
            "| {name} | {} | {:.1} |",
            rates.map(|rate| format!("{rate:.0}")).join(" | "),
            rates[0] / fastest
        );
    };
    report("get", &|| {
        for_each_subject!(subjects, |s| bench
            .runtime
            .block_on(rate(async || Subject::get::<Typical>(s, 0).await)))
    });
    report("query of 100", &|| {
        for_each_subject!(subjects, |s| bench
            .runtime
            .block_on(rate(async || Subject::query::<Typical>(s).await)))
    });
}
