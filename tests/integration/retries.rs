//! The retry policy, through both senders: no effect is doubled, and no answer lies.

use std::time::Duration;

use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_types::body::SdkBody;
use dynasharp::prelude::*;
use dynasharp::testing::{Fault, Faults};
use tokio::time::Instant;

use crate::support::shop::{Customer, Order, Product, Shop, customer, order, product};
use crate::support::{SENDERS, TestTable, fails, scripted};

const LOST_REPLIES: [Fault; 3] = [Fault::DropAfter, Fault::ServerErrorAfter, Fault::HtmlPage];

#[tokio::test]
async fn a_write_that_may_have_landed_is_resent_only_if_that_is_harmless() {
    for sender in SENDERS {
        let shop = TestTable::new(sender, &Schema::new().including::<Shop>()).await;
        for (n, fault) in (0..).zip(LOST_REPLIES) {
            let (key, unknown) = (Product::key("tea"), ErrorKind::OutcomeUnknown);
            let attempts =
                async |send: &mut (dyn Future<Output = dynasharp::Result<()>> + Unpin)| {
                    shop.faults.take_requests();
                    shop.faults.script([fault.clone()]);
                    (
                        send.await.err().map(|error| error.kind()),
                        shop.faults.take_operations().len(),
                    )
                };
            macro_rules! expect {
                ($command:expr, $error:expr, $requests:literal) => {
                    assert_eq!(
                        attempts(&mut Box::pin(async { $command.send().await.map(drop) })).await,
                        ($error, $requests),
                        "{sender:?} {fault:?} {}",
                        stringify!($command)
                    );
                };
            }
            let overwriting = shop.resend_overwrites();
            expect!(shop.put(&product("tea", 10)), Some(unknown), 1);
            expect!(overwriting.put(&product("tea", 10)), None, 2);
            expect!(shop.get(&key), None, 2);
            expect!(overwriting.update(&key).set(Product::LABELS.key("a"), "b"), None, 2);
            expect!(overwriting.update(&key).add(Product::STOCK, 5), Some(unknown), 1);
            assert_eq!(shop.beside.get(&key).consistent().send().await.unwrap().unwrap().stock, 15);
            expect!(overwriting.update(&key).set(Product::STOCK, 1).return_old(), Some(unknown), 1);
            expect!(overwriting.delete(&key), None, 2);

            let get = shop.beside.get(Order::key("a", n)).consistent();
            expect!(shop.create(&order("a", n)), None, 2);
            let first = get.clone().send().await.unwrap().unwrap().version;
            let add = shop.update(Order::key("a", n)).add(Order::TOTAL_CENTS, 1);
            expect!(add.if_version(first), Some(unknown), 2);
            expect!(overwriting.update(Order::key("a", n)).set(Order::NOTE, "x"), Some(unknown), 1);
            let stored = get.send().await.unwrap().unwrap();
            assert_eq!((stored.total_cents, stored.version), (1001, first + 2));
        }
        shop.put(&product("tea", 10)).send().await.unwrap();
        shop.faults.take_requests();
        shop.faults.script_for("UpdateItem", [Fault::DropAfter]);
        fails(
            shop.modify(Product::key("tea"), |product| product.stock -= 1).send().await,
            ErrorKind::OutcomeUnknown,
            &[],
        );
        assert_eq!(shop.faults.take_operations(), ["GetItem", "UpdateItem"]);
    }
}

#[tokio::test]
async fn a_success_from_dynamodb_means_applied_however_its_body_arrives() {
    for sender in SENDERS {
        let shop = TestTable::new(sender, &Schema::new().including::<Shop>()).await;
        let add = || {
            shop.upsert(Product::key("tea")).add(Product::STOCK, 1).timeout(Duration::from_secs(2))
        };
        for fault in [Fault::CutBody, Fault::CorruptBody, Fault::WrongChecksum, Fault::StallInBody]
        {
            shop.faults.script([fault]);
            add().send().await.unwrap();
        }
        shop.faults.script([Fault::CutBody, Fault::WrongChecksum]);
        add().exactly_once().send().await.unwrap();
        fails(add().return_new().send().await, ErrorKind::DecodeAfterWrite, &["was applied"]);
        assert_eq!(shop.faults.take_operations().len(), 6);
        assert_eq!(
            shop.beside.get(Product::key("tea")).consistent().send().await.unwrap().unwrap().stock,
            6
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_definite_refusal_is_retried_for_any_write_and_then_reported_as_itself() {
    for sender in SENDERS {
        let (shop, faults) = scripted(sender);
        let add = || shop.update(Product::key("tea")).add(Product::STOCK, 1).send();
        faults.script([
            Fault::Throttle,
            Fault::Conflict,
            Fault::error("ThrottlingException"),
            Fault::reply("{}"),
        ]);
        add().await.unwrap();
        for (fault, attempts, kind) in [
            (Fault::Throttle, 4, ErrorKind::Throttled),
            (Fault::Conflict, 16, ErrorKind::Contended),
            (Fault::error("ValidationException"), 1, ErrorKind::InvalidRequest),
            (Fault::error("ResourceNotFoundException"), 1, ErrorKind::TableNotFound),
            (Fault::error("SomethingNew"), 1, ErrorKind::Service),
        ] {
            faults.script(vec![fault; attempts]);
            assert_eq!(
                fails(add().await, kind, &["UpdateItem", "`Shop`"]).request_id(),
                Some("injected")
            );
            assert_eq!(faults.unused(), 0);
        }
        faults.script([Fault::DropBefore, Fault::Throttle, Fault::Throttle, Fault::Throttle]);
        let put = shop.put(&customer("a"));
        fails(put.clone().at_least_once().send().await, ErrorKind::OutcomeUnknown, &[]);
        for page in ["<html>Sign in to the network</html>", "{ Sign in }"] {
            faults.script([Fault::Reply {
                status: 200,
                headers: vec![("x-amzn-requestid", String::new())],
                body: page.into(),
            }]);
            fails(
                put.clone().send().await,
                ErrorKind::OutcomeUnknown,
                &["not a whole JSON object"],
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn backoff_doubles_with_jitter_and_follows_the_settings() {
    let (shop, faults) = scripted(SENDERS[0]);
    let waits = async |shop: &Table, failures: Vec<Fault>| {
        faults.script(failures.into_iter().chain([Fault::reply("{}")]));
        shop.get(Customer::key("a")).send().await.unwrap();
        faults
            .take_requests()
            .windows(2)
            .map(|pair| (pair[1].at - pair[0].at).as_millis())
            .collect::<Vec<_>>()
    };
    for (fault, base) in [(Fault::ServerErrorBefore, 25), (Fault::Throttle, 1000)] {
        let mut last_waits = Vec::new();
        for _ in 0..15 {
            let waits =
                waits(&Client::new(&faults.offline()).table("Shop"), vec![fault.clone(); 3]).await;
            assert!(
                waits.iter().zip([1, 2, 4]).all(|(wait, factor)| *wait <= base * factor + 1),
                "{waits:?}"
            );
            last_waits.push(waits[2]);
        }
        assert!(
            last_waits.iter().any(|wait| *wait > 2 * base)
                && last_waits.iter().any(|wait| *wait < 3 * base),
            "{last_waits:?}"
        );
    }
    let busy = |millis: &str| Fault::Reply {
        status: 503,
        headers: vec![("x-amz-retry-after", millis.into())],
        body: "".into(),
    };
    let asked = waits(&shop, vec![busy("2000"), busy("3600000")]).await;
    assert!(asked[0] == 2000 && (5000..5100).contains(&asked[1]), "{asked:?}");

    // As `aws_config`'s loader marks it. The SDK keeps only a number of attempts that was chosen.
    let with_retries = |retries| {
        let mut config = faults.offline().into_builder().retry_config(retries);
        config.insert_origin("retry_config", aws_types::origin::Origin::shared_config());
        config.build()
    };
    let patient =
        RetryConfig::standard().with_max_attempts(9).with_max_backoff(Duration::from_millis(70));
    let patient =
        waits(&Client::new(&with_retries(patient)).table("Shop"), vec![Fault::Throttle; 8]).await;
    assert!(patient.len() == 8 && patient.iter().all(|wait| *wait <= 71));
    for sender in SENDERS {
        faults.script([Fault::Conflict]);
        let impatient = sender.client(&with_retries(RetryConfig::disabled()));
        fails(impatient.table("Shop").put(&customer("a")).send().await, ErrorKind::Contended, &[]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_spends_the_budget_and_successes_refill_it() {
    let (shop, faults) = scripted(SENDERS[0]);
    let get = || shop.get(Customer::key("a")).send();
    // 500 tokens pay for 35 retries at 14 each.
    faults.script(vec![Fault::ServerErrorBefore; 20 + 35]);
    for _ in 0..20 {
        fails(get().await, ErrorKind::Unavailable, &[]);
    }
    assert_eq!(faults.take_operations().len(), 20 + 35);
    faults.script(
        vec![Fault::reply("{}"); 4]
            .into_iter()
            .chain([Fault::ServerErrorBefore, Fault::reply("{}")]),
    );
    for _ in 0..5 {
        get().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn every_attempt_and_command_has_a_time_limit() {
    for sender in SENDERS {
        let (shop, faults) = scripted(sender);
        let seconds = |started: Instant| started.elapsed().as_secs();
        let (started, limit) = (Instant::now(), Duration::from_secs(2));
        faults.script([Fault::Stall, Fault::reply("{}")]);
        shop.get(Customer::key("a")).send().await.unwrap();
        assert_eq!(seconds(started), 30);

        faults.script(vec![Fault::Stall; 6]);
        fails(shop.get(Customer::key("a")).timeout(limit).send().await, ErrorKind::Timeout, &[]);
        fails(shop.scan::<Customer>().timeout(limit).all().await, ErrorKind::Timeout, &[]);
        fails(
            shop.modify(Customer::key("a"), |_| {}).timeout(limit).send().await,
            ErrorKind::Timeout,
            &[],
        );
        fails(shop.put(&customer("a")).timeout(limit).send().await, ErrorKind::OutcomeUnknown, &[]);
        fails(
            shop.put(&customer("a")).exactly_once().timeout(limit).send().await,
            ErrorKind::OutcomeUnknown,
            &[],
        );
        fails(
            shop.batch_write().put_all([customer("a")]).timeout(limit).send().await,
            ErrorKind::OutcomeUnknown,
            &[],
        );
        fails(
            shop.put(&customer("a")).timeout(Duration::ZERO).send().await,
            ErrorKind::Timeout,
            &[],
        );
        assert_eq!((seconds(started), faults.unused()), (42, 0));

        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(limit)
            .operation_timeout(Duration::from_secs(5))
            .build();
        let configured =
            sender.client(&faults.offline().into_builder().timeout_config(timeouts).build());
        faults.script(vec![Fault::Stall; 3]);
        fails(
            configured.table("Shop").get(Customer::key("a")).send().await,
            ErrorKind::Timeout,
            &[],
        );
        assert_eq!((seconds(started), faults.unused()), (47, 0));
    }
}

#[tokio::test]
async fn a_stalled_body_times_out_and_a_dropped_future_leaves_nothing_running() {
    for sender in SENDERS {
        let shop = TestTable::new(sender, &Schema::new().including::<Shop>()).await;
        shop.put(&customer("a")).send().await.unwrap();
        shop.faults.script([Fault::StallInBody]);
        fails(
            shop.get(Customer::key("a")).timeout(Duration::from_millis(500)).send().await,
            ErrorKind::Timeout,
            &[],
        );

        for polls in 1..12 {
            let mut work = Box::pin(async {
                shop.batch_write()
                    .put_all((0..60).map(|n| product(&n.to_string(), n)))
                    .send()
                    .await?;
                shop.scan::<Product>().parallel(4).all().await
            });
            for _ in 0..polls {
                if futures_util::poll!(&mut work).is_ready() {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        shop.faults.take_requests();
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert_eq!(
            shop.get(Customer::key("a")).consistent().send().await.unwrap(),
            Some(customer("a"))
        );
        assert_eq!(shop.faults.take_operations(), ["GetItem"]);
    }
}

#[tokio::test]
async fn a_refused_connection_is_a_known_outcome() {
    let embedded = Client::embedded().await.unwrap();
    let stopped = embedded.engine().unwrap().config().clone();
    drop(embedded);
    for sender in SENDERS {
        let add = sender
            .client(&stopped)
            .table("Shop")
            .update(Product::key("tea"))
            .add(Product::STOCK, 1);
        fails(add.send().await, ErrorKind::Unavailable, &["could not connect"]);
    }
}

#[tokio::test]
async fn an_endless_reply_is_refused() {
    #[derive(Debug)]
    struct Endless;

    impl HttpConnector for Endless {
        fn call(&self, _: HttpRequest) -> HttpConnectorFuture {
            let megabytes = futures_util::stream::repeat_with(|| {
                Ok::<_, std::io::Error>(http_body::Frame::data(bytes::Bytes::from_static(
                    &[b' '; 1 << 20],
                )))
            });
            HttpConnectorFuture::ready(Ok(HttpResponse::new(
                200.try_into().unwrap(),
                SdkBody::from_body_1_x(http_body_util::StreamBody::new(megabytes)),
            )))
        }
    }
    let config = Faults::new()
        .offline()
        .into_builder()
        .http_client(http_client_fn(|_, _| SharedHttpConnector::new(Endless)))
        .build();
    for sender in SENDERS {
        fails(
            sender.client(&config).table("Shop").get(Customer::key("a")).send().await,
            ErrorKind::Unavailable,
            &["128 MB"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_is_resent_only_if_every_reason_may_pass() {
    let cancelled = |codes: [&str; 2]| {
        Fault::Reply {
        status: 400,
        headers: vec![("x-amzn-errortype", "TransactionCanceledException:http://x".into())],
        body: serde_json::json!({ "CancellationReasons": codes.map(|code| serde_json::json!({ "Code": code })) }).to_string().into(),
    }
    };
    for sender in SENDERS {
        let (table, faults) = scripted(sender);
        let send = || {
            table
                .client()
                .transact_write()
                .steps(["a", "b"].map(|sku| table.put(&product(sku, 1))))
                .send()
        };
        faults.script([
            cancelled(["None", "ThrottlingError"]),
            cancelled(["ProvisionedThroughputExceeded", "TransactionConflict"]),
            Fault::reply("{}"),
        ]);
        send().await.unwrap();
        assert_eq!(faults.take_operations().len(), 3);

        faults.script([cancelled(["ThrottlingError", "ValidationError"])]);
        assert_eq!(fails(send().await, ErrorKind::InvalidRequest, &[]).step(), Some(1));
        assert_eq!(faults.take_operations().len(), 1);

        faults.script(vec![Fault::error("TransactionInProgressException"); 4]);
        fails(send().await, ErrorKind::OutcomeUnknown, &[]);
        let requests = faults.take_requests();
        assert!(requests[3].at - requests[2].at >= Duration::from_secs(5));
        assert!(requests.iter().all(|request| request.json() == requests[0].json()));
    }
}

#[tokio::test(start_paused = true)]
async fn table_and_stream_commands_end_at_a_limit_too() {
    let (schema, limit) = (Schema::new().including::<Shop>(), Duration::from_secs(2));
    let (table, faults) = scripted(SENDERS[0]);
    faults.script(vec![Fault::Stall; 20]);
    let started = Instant::now();
    fails(table.describe().await, ErrorKind::Timeout, &["DescribeTable"]);
    assert_eq!(started.elapsed(), Duration::from_secs(60));
    fails(table.apply(&schema).timeout(limit).send().await, ErrorKind::Timeout, &[]);
    fails(table.audit(&schema).timeout(limit).send().await, ErrorKind::Timeout, &[]);
    fails(table.backfill(&schema).timeout(limit).send().await, ErrorKind::Timeout, &[]);
    fails(table.changes::<Shop>().timeout(limit).start().await, ErrorKind::Timeout, &[]);
    assert_eq!(started.elapsed(), Duration::from_secs(68));
}
