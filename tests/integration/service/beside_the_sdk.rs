//! The direct sender and the plain SDK, each on the same scripted server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_dynamodb::config::retry::{ReconnectMode, RetryConfig};
use aws_smithy_async::time::TimeSource;
use aws_types::SdkConfig;
use dynasharp::prelude::*;
use dynasharp::testing::{Fault, Faults};
use futures_util::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;

use crate::support::shop::Product;
use crate::support::{Clock, SENDERS, TestTable, external_config};

/// One update, by us or by the plain SDK.
async fn update(client: &Client, is_ours: bool) -> bool {
    match is_ours {
        true => client
            .table("Shop")
            .update(Product::key("tea"))
            .add(Product::STOCK, 1)
            .send()
            .await
            .is_ok(),
        false => client.sdk().update_item().table_name("Shop").send().await.is_ok(),
    }
}

async fn get(client: &Client, is_ours: bool) -> bool {
    match is_ours {
        true => client.table("Shop").get(Product::key("tea")).send().await.is_ok(),
        false => client.sdk().get_item().table_name("Shop").send().await.is_ok(),
    }
}

/// Answers `{}` with the status for the connection's number. Gives its connections too.
fn serve(status: fn(usize) -> u16) -> (SdkConfig, Arc<Mutex<Vec<TcpStream>>>) {
    fn answer(stream: &TcpStream, status: u16) -> Option<()> {
        let mut reader = BufReader::new(stream);
        let head =
            reader.by_ref().lines().map_while(|line| line.ok().filter(|line| !line.is_empty()));
        let length =
            head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last()?;
        reader.read_exact(&mut vec![0; length]).ok()?;
        write!(&mut { stream }, "HTTP/1.1 {status} X\r\ncontent-length: 2\r\n\r\n{{}}").ok()
    }
    let (listener, connections) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let config = external_config(&format!("http://{}", listener.local_addr().unwrap()));
    let accepted = connections.clone();
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            accepted.lock().unwrap().push(stream.try_clone().unwrap());
            std::thread::spawn(move || while answer(&stream, status(number)).is_some() {});
        }
    });
    (
        config
            .into_builder()
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .build(),
        connections,
    )
}

#[tokio::test]
async fn a_connection_that_closed_while_the_process_was_frozen_is_not_used() {
    for (sender, is_ours) in [(SENDERS[0], false), (SENDERS[0], true), (SENDERS[1], true)] {
        let (config, connections) = serve(|_| 200);
        let client = sender.client(&config);
        for frozen_millis in [60, 1100] {
            assert!(update(&client, is_ours).await);
            tokio::time::sleep(Duration::from_millis(5)).await;
            connections
                .lock()
                .unwrap()
                .drain(..)
                .for_each(|stream| stream.shutdown(Shutdown::Both).unwrap());
            std::thread::sleep(Duration::from_millis(frozen_millis));
            let (first, second) = tokio::join!(update(&client, is_ours), update(&client, is_ours));
            assert!(first && second, "{sender:?} {frozen_millis}");
        }
    }
}

#[tokio::test]
async fn a_bad_connection_is_given_up_if_the_configuration_says_so() {
    for (mode, recovers) in [
        (ReconnectMode::ReconnectOnTransientError, true),
        (ReconnectMode::ReuseAllConnections, false),
    ] {
        for (sender, is_ours) in [(SENDERS[0], false), (SENDERS[0], true), (SENDERS[1], true)] {
            let (config, _) = serve(|number| if number == 0 { 500 } else { 200 });
            let retries = RetryConfig::standard().with_reconnect_mode(mode);
            let client = sender.client(&config.into_builder().retry_config(retries).build());
            assert_eq!(get(&client, is_ours).await, recovers, "{mode:?} {sender:?} {is_ours}");
        }
    }
}

/// Gives credentials for an hour, once, and then hangs.
#[derive(Debug)]
struct Hanging(AtomicU32, Clock);

impl ProvideCredentials for Hanging {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            if self.0.fetch_add(1, Ordering::Relaxed) > 0 {
                std::future::pending::<()>().await;
            }
            let mut credentials = Credentials::new(
                "id",
                "secret",
                None,
                Some(self.1.now() + Duration::from_secs(3600)),
                "tests",
            );
            credentials.set_property(aws_credential_types::StaticStabilityEligible::default());
            Ok(credentials)
        })
    }
}

#[tokio::test(start_paused = true)]
async fn calls_go_on_while_the_source_of_credentials_hangs() {
    let mut finished = Vec::new();
    for is_ours in [false, true] {
        let (faults, clock) = (Faults::new(), Clock::default());
        let source = SharedCredentialsProvider::new(Hanging(AtomicU32::new(0), clock.clone()));
        let config =
            faults.offline().into_builder().time_source(clock.clone()).credentials_provider(source);
        let client = Client::new(&config.build());
        faults.script(vec![Fault::reply("{}"); 21]);
        assert!(get(&client, is_ours).await);
        clock.advance(46 * 60);
        let calls: FuturesUnordered<_> = (0..20).map(|_| get(&client, is_ours)).collect();
        finished.push(calls.take_until(tokio::time::sleep(Duration::from_secs(1))).count().await);
    }
    assert!(finished[0] >= 19 && finished[1] >= 19, "{finished:?}");
}

#[tokio::test]
async fn expiry_goes_by_the_services_clock_once_it_has_told_us() {
    #[derive(Debug, DynamoEntity)]
    struct Counter {
        #[dynamo(partition_key)]
        id: u8,
        count: u32,
        #[dynamo(ttl)]
        until: Option<Timestamp>,
    }
    for (sender, told_by_describe) in [(SENDERS[0], false), (SENDERS[1], false), (SENDERS[0], true)]
    {
        let table = TestTable::new(sender, &Schema::new().including::<Counter>()).await;
        table
            .beside
            .put(&Counter { id: 1, count: 5, until: Some(table.clock.after(600)) })
            .send()
            .await
            .unwrap();
        table.clock.advance(1200);
        table.faults.script([Fault::SkewedClock(SystemTime::now())]);
        if told_by_describe {
            table.describe().await.unwrap();
        }
        table.create(&Counter { id: 1, count: 0, until: None }).send().await.unwrap_err();
        table.upsert(Counter::key(1)).add(Counter::COUNT, 1).send().await.unwrap();
        assert_eq!(table.get(Counter::key(1)).send().await.unwrap().unwrap().count, 6);
    }
}

#[tokio::test]
async fn a_skew_that_the_users_client_already_allows_for_is_learnt_from_any_reply() {
    use aws_smithy_types::date_time::{DateTime, Format};

    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "LOGIN")]
    struct Login {
        #[dynamo(ttl)]
        until: SystemTime,
    }
    let (table, faults) = crate::support::scripted(SENDERS[1]);
    let ago = |seconds| SystemTime::now() - Duration::from_secs(seconds);
    let item = Item::from(Login { until: ago(600) }.to_item().unwrap()).to_json().unwrap();
    let headers = vec![("date", DateTime::from(ago(1200)).fmt(Format::HttpDate).unwrap())];
    faults.script([Fault::Reply {
        status: 200,
        headers,
        body: format!(r#"{{"Item": {item}}}"#).into(),
    }]);
    assert!(table.get(Login::key()).send().await.unwrap().is_some());
}
