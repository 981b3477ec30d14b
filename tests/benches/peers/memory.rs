//! Peak memory and time of a scan that streams into a batch write.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use bytes::Bytes;
use dynasharp::{Client, DynamoEntity};
use futures_util::StreamExt;

use crate::canned::{config_with, page, shuffled};
use crate::measure::Bench;
use crate::shapes::{Shape, Typical};

const PAGE: u32 = 1000;

#[derive(Debug)]
struct Pages {
    /// A page, less its opening brace.
    rest: String,
    left: AtomicU32,
}

impl HttpConnector for Pages {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let reply = match request.headers().get("x-amz-target") {
            Some("DynamoDB_20120810.Scan") => {
                let start = match self.left.fetch_sub(1, Ordering::Relaxed) {
                    1 => "{".to_owned(),
                    left => format!(
                        r#"{{"LastEvaluatedKey":{{"PK":{{"S":"a"}},"SK":{{"S":"{left}"}}}},"#
                    ),
                };
                [start.as_str(), &self.rest].concat().into()
            }
            _ => Bytes::from_static(b"{}"),
        };
        HttpConnectorFuture::ready(Ok(HttpResponse::new(200.try_into().unwrap(), reply.into())))
    }
}

pub fn run(bench: &Bench) {
    if !bench.wants("streaming") {
        return;
    }
    let mut rng = fastrand::Rng::with_seed(7);
    let last = page(
        &(0..PAGE)
            .map(|n| shuffled(Typical::sample(n).to_item().unwrap(), &mut rng))
            .collect::<Vec<_>>(),
    );
    println!("\n| streaming items | peak heap, KB | seconds |\n|--:|--:|--:|");
    for count in [100_000, 1_000_000] {
        let pages = Pages { rest: last[1..].to_owned(), left: (count / PAGE).into() };
        let (table, started, mut seen) =
            (Client::new(&config_with(pages)).table("Shop"), Instant::now(), 0);
        let items = table.scan::<Typical>().stream().map(Result::unwrap).inspect(|_| seen += 1);
        let peak = allocation_counter::measure(|| {
            bench.runtime.block_on(table.batch_write().put_stream(items).send()).unwrap()
        })
        .bytes_max;
        assert_eq!(seen, count);
        println!("| {count} | {} | {:.2} |", peak / 1024, started.elapsed().as_secs_f64());
    }
}
