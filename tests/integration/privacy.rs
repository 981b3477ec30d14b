//! Users' data stays out of errors, spans and `Debug`, and so do credentials.

use std::sync::{Arc, Mutex};

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use dynasharp::convert::{AsText, JsonString};
use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::SubscriberExt;

use crate::support::shop::Status;
use crate::support::{SENDERS, Sender, TestTable, embedded_only, scripted};

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// All that this thread logs: ours at every level, and the SDK's down to `DEBUG`.
pub fn capture_log() -> (Log, DefaultGuard) {
    // With a single subscriber, tracing would cache another test's lack of interest in a span.
    static SECOND: std::sync::LazyLock<tracing::Dispatch> =
        std::sync::LazyLock::new(|| tracing_subscriber::registry().into());
    std::sync::LazyLock::force(&SECOND);
    let log = Log::default();
    let writer = log.clone();
    let lines = tracing_subscriber::fmt::layer()
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(move || writer.clone());
    let levels = Targets::new()
        .with_default(LevelFilter::DEBUG)
        .with_target("dynasharp", LevelFilter::TRACE);
    (log, tracing::subscriber::set_default(tracing_subscriber::registry().with(lines).with(levels)))
}

#[derive(Debug, Clone, DynamoEntity)]
#[dynamo(partition_key = "USER#{name}", sort_key = "{code:raw}#1")]
struct Account {
    name: String,
    code: String,
    #[dynamo(default)]
    balance: u32,
    status: Option<Status>,
    scores: std::collections::BTreeMap<String, f64>,
    #[dynamo(with = AsText)]
    address: Option<std::net::Ipv4Addr>,
    #[dynamo(with = JsonString)]
    packed: Option<u8>,
    #[dynamo(serde)]
    level: Option<u8>,
}

fn account() -> Account {
    Account {
        name: "PRIVATE".into(),
        code: "PRIVATE".into(),
        balance: 918_273_645,
        status: None,
        scores: [].into(),
        address: None,
        packed: None,
        level: None,
    }
}

#[tokio::test]
async fn no_value_key_or_secret_is_in_any_text() {
    embedded_only!("it signs with credentials of its own");
    for sender in SENDERS {
        let table = TestTable::of::<Account>().await;
        let (log, _guard) = capture_log();
        let secrets =
            Credentials::new("id", "PRIVATE-secret", Some("PRIVATE-token".into()), None, "tests");
        let client = sender.client(
            &table
                .config
                .to_builder()
                .credentials_provider(SharedCredentialsProvider::new(secrets))
                .build(),
        );
        let (accounts, key) = (client.table(table.name()), account().primary_key());
        accounts.put(&account()).send().await.unwrap();
        accounts.put(&Account { code: "PRIVATE2".into(), ..account() }).send().await.unwrap();
        let update = accounts
            .update(&key)
            .set(Account::SCORES.key("PRIVATE"), 1.0)
            .condition(Account::NAME.ne("PRIVATE"));
        let query = accounts.query(Account::partition("PRIVATE"));
        let cursor = query.clone().page(1, None).await.unwrap().next.unwrap();
        let mut texts = vec![format!(
            "{client:?} {accounts:?} {update:?} {query:?} {cursor:?} {:?}",
            Account::NAME.eq("PRIVATE")
        )];

        let echo = |code: &str| Fault::Reply {
            status: 400,
            headers: vec![],
            body: format!(r#"{{"__type":"a#{code}","message":"PRIVATE"}}"#).into(),
        };
        let mut errors = vec![
            update.send().await.unwrap_err(),
            accounts.create(&account()).send().await.unwrap_err(),
            accounts.update(&key).subtract(Account::BALANCE, 918_273_646).send().await.unwrap_err(),
            accounts
                .put(&Account { scores: [("PRIVATE".into(), f64::NAN)].into(), ..account() })
                .send()
                .await
                .unwrap_err(),
            accounts.get(Account::key("PRIVATE".repeat(400), "x")).send().await.unwrap_err(),
            accounts
                .batch_write()
                .put_all([account(), Account { code: "PRIVATE#".into(), ..account() }])
                .send()
                .await
                .unwrap_err(),
            client
                .transact_write()
                .step(accounts.delete(&key))
                .step(accounts.delete(&key))
                .send()
                .await
                .unwrap_err(),
            accounts
                .with_partition_key("wrong")
                .get(Item::new().with("wrong", "PRIVATE".to_owned()).unwrap())
                .send()
                .await
                .unwrap_err(),
        ];
        for fault in [
            echo("ValidationException"),
            echo("InvalidSignatureException"),
            Fault::reply(r#"{"Item":PRIVATE}"#),
        ] {
            table.faults.script([fault]);
            errors.push(accounts.get(&key).send().await.unwrap_err());
        }
        let stored = crate::support::canonical(&account().to_item().unwrap());
        let private = r#"{"S":"PRIVATE"}"#;
        let damage = [
            ("status", private),
            ("address", private),
            ("packed", r#"{"S":"\"PRIVATE\""}"#),
            ("level", private),
            ("scores", r#"{"M":{"PRIVATE":{"S":"PRIVATE"}}}"#),
            ("balance", r#"{"N":"-918273645"}"#),
            ("name", r#"{"S":"PRIVATE2"}"#),
        ];
        for (name, value) in damage {
            table.seed(&format!(r#"{},"{name}":{value}}}"#, &stored[..stored.len() - 1])).await;
            errors.push(accounts.get(&key).send().await.unwrap_err());
            let audit = accounts.audit(&Schema::new().including::<Account>()).send().await.unwrap();
            texts.push(format!("{audit} {audit:?}"));
        }
        assert!(
            errors
                .iter()
                .any(|error| error.detail().is_some_and(|detail| detail.contains("PRIVATE")))
        );
        texts.extend(errors.iter().map(|error| {
            format!(
                "{error} {error:?} {:?} {:?}",
                std::error::Error::source(error),
                error.unwritten()
            )
        }));
        assert!(log.text().contains("db.operation.name"));
        // The SDK logs the errors that it parses, with the service's message.
        let is_ours =
            |line: &&str| matches!(sender, Sender::Direct) || line.contains(" dynasharp::");
        texts.extend(log.text().lines().filter(is_ours).map(str::to_owned));
        for text in texts {
            assert!(!text.contains("PRIVATE") && !text.contains("91827364"), "{text}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_span_follows_the_database_conventions() {
    let ((log, _guard), (table, faults)) = (capture_log(), scripted(Sender::Direct));
    faults.script([Fault::Throttle, Fault::error("ResourceNotFoundException")]);
    table.put(&account()).send().await.unwrap_err();
    let text = log.text();
    let closing = text.lines().rfind(|line| line.contains("dynasharp::transport")).unwrap();
    let fields = [
        "otel.name=PutItem Shop",
        r#"otel.kind="client""#,
        r#"db.system.name="aws.dynamodb""#,
        r#"db.operation.name="PutItem""#,
        r#"db.collection.name="Shop""#,
        "dynasharp.attempts=2",
        r#"aws.request_id="injected""#,
        r#"error.type="ResourceNotFoundException""#,
    ];
    assert!(fields.iter().all(|field| closing.contains(field)), "{closing}");
    let (command, _) = closing.split_once("dynamodb{").unwrap();
    assert!(command.contains("dynasharp{otel.name=put Account"), "{closing}");
    let whole = text.lines().rfind(|line| line.contains("dynasharp::observe")).unwrap();
    assert!(whole.contains("dynasharp.requests=2") && whole.contains("TableNotFound"), "{whole}");

    faults.script([Fault::error("ResourceNotFoundException")]);
    table.describe().await.unwrap_err();
    let text = log.text();
    let closing = text.lines().rfind(|line| line.contains("dynasharp::transport")).unwrap();
    assert!(
        ["otel.name=DescribeTable Shop", fields[7]].iter().all(|field| closing.contains(field)),
        "{closing}"
    );
}
