//! The direct sender against the SDK as its oracle: the same URL and the same signature.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_dynamodb::config::{IdentityCache, Region};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_async::time::{StaticTimeSource, TimeSource};
use aws_smithy_http_client::tls;
use aws_smithy_json::protocol::aws_json_rpc::AwsJsonRpcProtocol;
use aws_types::endpoint_config::AccountIdEndpointMode;
use aws_types::sdk_config::Builder;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use dynasharp::prelude::*;
use dynasharp::testing::{Fault, Faults, SentRequest};
use proptest::prelude::*;
use tokio_rustls::rustls;

use crate::support::shop::{Customer, customer};
use crate::support::{SENDERS, Sender, credentials, fails, for_all};

/// The environment as aws-config presents it to the SDK, with the DynamoDB endpoint variable set.
#[derive(Debug)]
struct EndpointVariable;

impl LoadServiceConfig for EndpointVariable {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        (key.service_id() == "DynamoDB" && key.env() == "AWS_ENDPOINT_URL")
            .then(|| "http://127.0.0.1:8001".to_owned())
    }
}

fn with_account(config: Builder) -> Builder {
    let credentials = Credentials::builder()
        .access_key_id("id")
        .secret_access_key("secret")
        .account_id("111122223333")
        .provider_name("tests");
    config.credentials_provider(SharedCredentialsProvider::new(credentials.build()))
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "POINT", vector_index(nearest, vector = at, distance = euclidean))]
struct Point {
    at: dynasharp::Vector<1>,
}

#[tokio::test]
async fn both_senders_and_table_operations_choose_one_url_and_signing_scope() {
    const ARN: &str = "arn:aws:dynamodb:us-east-1:444455556666:table/Shop";
    type Case = (fn(Builder) -> Builder, &'static str, &'static str);
    let cases: [Case; 10] = [
        (
            |c| c.region(Region::new("cn-north-1")),
            "Shop",
            "https://dynamodb.cn-north-1.amazonaws.com.cn/",
        ),
        (|c| c.region(Region::new("local")), "Shop", "http://localhost:8000/"),
        (|c| c.endpoint_url("http://127.0.0.1:8000/a path"), "Shop", ""),
        (|c| c.endpoint_url("http://127.0.0.1:8000/base"), "Shop", "http://127.0.0.1:8000/base/"),
        (
            |c| c.endpoint_url("http://127.0.0.1:8000").service_config(EndpointVariable),
            "Shop",
            "http://127.0.0.1:8001/",
        ),
        (|c| c.use_fips(true), "Shop", "https://dynamodb-fips.us-east-1.amazonaws.com/"),
        (|c| c.use_dual_stack(true), "Shop", "https://dynamodb.us-east-1.api.aws/"),
        (with_account, "Shop", "https://111122223333.ddb.us-east-1.amazonaws.com/"),
        (with_account, ARN, "https://444455556666.ddb.us-east-1.amazonaws.com/"),
        (
            |c| with_account(c).account_id_endpoint_mode(AccountIdEndpointMode::Disabled),
            ARN,
            "https://dynamodb.us-east-1.amazonaws.com/",
        ),
    ];
    for (configure, name, url) in cases {
        let faults = Faults::new();
        let config = configure(faults.offline().into_builder()).build();
        for sender in SENDERS {
            let table = sender.client(&config).table(name);
            assert!(faults.take_operations().is_empty());
            let key = || Customer::key("a");
            if url.is_empty() {
                fails(table.get(key()).send().await, ErrorKind::Configuration, &["endpoint"]);
                continue;
            }
            faults.script(vec![Fault::reply(r#"{"Responses": {"Shop": []}}"#); 5]);
            table.get(key()).send().await.unwrap();
            table.batch_get([key()]).send().await.unwrap();
            table.batch_write().delete_all([key()]).send().await.unwrap();
            table.delete(key()).exactly_once().send().await.unwrap();
            table.delete_table().await.unwrap();
            let requests = faults.take_requests();
            let routes = Vec::from_iter(requests.iter().map(|sent| (&*sent.url, scope(sent))));
            assert_eq!(routes, [(url, scope(&requests[4])); 5], "{sender:?}");

            faults.script(vec![Fault::reply(r#"{"SearchResults": []}"#); 3]);
            table.search(Point::nearest([1.0])).top(1).await.unwrap();
            table.client().sdk().search_vectors().table_name(name).send().await.unwrap();
            table.get(key()).send().await.unwrap();
            let [ours, sdks, get] = &faults.take_requests()[..] else {
                panic!("not three requests")
            };
            assert_eq!((&ours.url, scope(ours), &*get.url), (&sdks.url, scope(sdks), url));
            assert_eq!(ours.url.contains("search-"), url.starts_with("https"), "{}", ours.url);
        }
    }
}

/// The region and the service.
fn scope(request: &SentRequest) -> [&str; 2] {
    let parts: Vec<&str> = request.headers["authorization"].split('/').collect();
    [parts[2], parts[3]]
}

#[tokio::test]
async fn a_request_that_dynamodb_could_not_take_is_never_sent() {
    let broken_token = Credentials::new("id", "secret", Some("two\nlines".into()), None, "tests");
    for sender in SENDERS {
        let faults = Faults::new();
        let config = || faults.offline().into_builder();
        for config in [
            config().protocol(AwsJsonRpcProtocol::aws_json_1_1()),
            config().credentials_provider(SharedCredentialsProvider::new(broken_token.clone())),
        ] {
            let put = sender.client(&config.build()).table("Shop").put(&customer("a")).send().await;
            let error = fails(put, ErrorKind::Configuration, &[]);
            assert!(!format!("{error:?}").contains("lines"), "{error:?}");
            assert!(faults.take_requests().is_empty());
        }
    }
}

#[track_caller]
fn assert_signed(request: &SentRequest, credentials: &Credentials, region: &str, time: SystemTime) {
    let identity = credentials.clone().into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("dynamodb")
        .time(time)
        .settings(SigningSettings::default());
    let headers =
        ["content-type", "x-amz-target"].into_iter().map(|name| (name, &*request.headers[name]));
    let signable =
        SignableRequest::new("POST", &request.url, headers, SignableBody::Bytes(&request.body))
            .unwrap();
    let (instructions, _) =
        sign(signable, &parameters.build().unwrap().into()).unwrap().into_parts();
    assert_eq!(
        instructions.headers().count(),
        2 + usize::from(credentials.session_token().is_some())
    );
    instructions
        .headers()
        .for_each(|(name, value)| assert_eq!(request.headers[name], value, "{name}"));
}

#[test]
fn our_signature_equals_aws_sigv4s() {
    let endpoint = prop::option::of(
        "https?://(127\\.0\\.0\\.1|\\[::1\\]|localhost)(:80|:443|:8000)?(/[a-z~:@.]{1,3}|/%20|//){0,3}",
    );
    let inputs = (
        "[A-Z0-9]{4,20}",
        "[ -~]{1,80}",
        prop::option::of("[!-~]([ -~é]{0,600}[!-~])?"),
        "(us|eu)-(east|west)-[1-9]",
        endpoint,
        0..4_000_000_000_u64,
        "(?s).{1,200}",
    );
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for_all(300, inputs, |(id, secret, token, region, endpoint, second, name)| {
        let (faults, credentials) =
            (Faults::new(), Credentials::new(id, secret, token, None, "tests"));
        let time = UNIX_EPOCH + Duration::from_secs(second);
        let mut config = faults
            .offline()
            .into_builder()
            .region(Region::new(region.clone()))
            .time_source(StaticTimeSource::new(time));
        config
            .set_endpoint_url(endpoint)
            .set_credentials_provider(Some(SharedCredentialsProvider::new(credentials.clone())));
        faults.script([Fault::reply("{}")]);
        runtime
            .block_on(
                Client::new(&config.build())
                    .table("Shop")
                    .put(&Customer { name, ..customer("a") })
                    .send(),
            )
            .unwrap();
        assert_signed(&faults.take_requests()[0], &credentials, &region, time);
    });
}

/// A clock that stands still, and credentials that are new at each load and last an hour.
#[derive(Clone, Debug)]
struct Rotating {
    now: Arc<Mutex<SystemTime>>,
    loads: Arc<AtomicU32>,
}

impl Rotating {
    fn generation(&self, number: u32) -> Credentials {
        Credentials::new(
            format!("ID{number}"),
            format!("secret {number}"),
            Some(format!("token-{number}")),
            Some(self.now() + Duration::from_secs(3600)),
            "tests",
        )
    }
}

impl TimeSource for Rotating {
    fn now(&self) -> SystemTime {
        *self.now.lock().unwrap()
    }
}

impl ProvideCredentials for Rotating {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            Ok(self.generation(self.loads.fetch_add(1, Ordering::Relaxed) + 1))
        })
    }
}

/// Starts two seconds before a midnight.
fn rotating() -> (Rotating, Builder, Faults) {
    let source = Rotating {
        now: Arc::new(Mutex::new(UNIX_EPOCH + Duration::from_secs(20_000 * 86_400 - 2))),
        loads: Arc::default(),
    };
    let faults = Faults::new();
    let config = faults
        .offline()
        .into_builder()
        .time_source(source.clone())
        .credentials_provider(SharedCredentialsProvider::new(source.clone()));
    (source, config, faults)
}

async fn gets(table: &Table, faults: &Faults, count: usize) -> Vec<SentRequest> {
    faults.script(vec![Fault::reply("{}"); count]);
    futures_util::future::try_join_all((0..count).map(|_| table.get(Customer::key("a")).send()))
        .await
        .unwrap();
    faults.take_requests()
}

#[tokio::test(start_paused = true)]
async fn the_signing_key_follows_midnight_and_rotation_with_one_load_each() {
    let (source, config, faults) = rotating();
    let table = Client::new(&config.build()).table("Shop");
    assert_eq!(source.loads.load(Ordering::Relaxed), 0);
    for (seconds_later, generation) in [(0, 1), (3, 1), (60, 1), (4000, 2)] {
        *source.now.lock().unwrap() += Duration::from_secs(seconds_later);
        for request in gets(&table, &faults, 20).await {
            assert_signed(&request, &source.generation(generation), "us-east-1", source.now());
        }
        assert_eq!(source.loads.load(Ordering::Relaxed), generation);
    }

    let (source, config, faults) = rotating();
    gets(
        &Client::new(&config.identity_cache(IdentityCache::no_cache()).build()).table("Shop"),
        &faults,
        20,
    )
    .await;
    assert_eq!(source.loads.load(Ordering::Relaxed), 1);
}

#[tokio::test(start_paused = true)]
async fn expired_credentials_are_replaced_once_for_all_who_met_them() {
    for sender in SENDERS {
        let (source, config, faults) = rotating();
        let table = sender.client(&config.build()).table("Shop");
        gets(&table, &faults, 1).await;
        faults.script(vec![Fault::ExpiredCredentials; 10]);
        let requests = gets(&table, &faults, 10).await;
        let tokens = requests[10..].iter().map(|request| &request.headers["x-amz-security-token"]);
        assert_eq!(tokens.collect::<Vec<_>>(), ["token-2"; 10], "{sender:?}");
        assert_eq!((requests.len(), source.loads.load(Ordering::Relaxed)), (20, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_skewed_clock_is_learnt_from_the_refusal() {
    for sender in SENDERS {
        let (source, config, faults) = rotating();
        let table = sender.client(&config.build()).table("Shop");
        faults.script([Fault::SkewedClock(source.now() + Duration::from_secs(60))]);
        fails(table.get(Customer::key("a")).send().await, ErrorKind::AccessDenied, &[]);
        faults.script([Fault::SkewedClock(source.now() + Duration::from_secs(1202))]);
        gets(&table, &faults, 1).await;
        assert_eq!(
            gets(&table, &faults, 1).await[0].headers["x-amz-date"],
            "20241004T002000Z",
            "{sender:?}"
        );
    }
}

#[tokio::test]
async fn a_tenant_shares_connections_but_no_key() {
    for sender in SENDERS {
        let (faults, time) = (Faults::new(), SystemTime::now());
        let client = sender.client(
            &faults.offline().into_builder().time_source(StaticTimeSource::new(time)).build(),
        );
        let tenants = ["offline", "one", "two"].map(|id| {
            (
                id,
                if id == "offline" {
                    client.clone()
                } else {
                    client.with_credentials(credentials(id, id))
                },
            )
        });
        for (id, tenant) in tenants.iter().cycle().take(6) {
            let table = tenant.table("Shop");
            let mut requests = gets(&table, &faults, 1).await;
            if matches!(sender, Sender::Direct) {
                assert_signed(
                    &requests[0],
                    &Credentials::new(*id, *id, None, None, "tests"),
                    "us-east-1",
                    time,
                );
            }
            faults.script([Fault::reply("{}")]);
            table.delete_table().await.unwrap();
            requests.extend(faults.take_requests());
            assert!(requests.iter().all(|request| {
                request.headers["authorization"].contains(&format!("Credential={id}/"))
            }));
        }
    }
}

#[tokio::test]
async fn the_embedded_engine_keeps_a_file_and_stops_with_its_last_clone() {
    let folder = tempfile::tempdir().unwrap();
    let table = Client::embedded_at(folder.path().join("shop.db")).await.unwrap().table("Shop");
    let address =
        table.client().engine().unwrap().config().endpoint_url().unwrap().replace("http://", "");
    table.create_table().including::<Customer>().send().await.unwrap();
    let clone = table.clone();
    drop(table);
    clone.put(&customer("a")).send().await.unwrap();
    drop(clone);
    assert!(std::net::TcpListener::bind(address).is_ok());

    let reopened = Client::embedded_at(folder.path().join("shop.db")).await.unwrap().table("Shop");
    assert_eq!(reopened.get(Customer::key("a")).send().await.unwrap(), Some(customer("a")));
    fails(
        Client::embedded_at(folder.path().join("no/such/folder.db")).await,
        ErrorKind::Configuration,
        &["engine"],
    );
}

#[tokio::test]
async fn requests_go_over_tls_to_a_server_with_its_own_ca() {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    let server = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap();
    let server = server
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap())
        .unwrap();

    let embedded = Client::embedded().await.unwrap();
    let plain = embedded.engine().unwrap().config();
    let (acceptor, engine) = (
        tokio_rustls::TlsAcceptor::from(Arc::new(server)),
        plain.endpoint_url().unwrap().replace("http://", ""),
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (handshake, engine) =
                (acceptor.accept(socket), tokio::net::TcpStream::connect(engine.clone()));
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut engine.await?).await
            });
        }
    });
    let table = |sender: Sender, trust: tls::TrustStore| {
        let http = aws_smithy_http_client::Builder::new()
            .tls_provider(tls::Provider::Rustls(tls::rustls_provider::CryptoMode::AwsLc));
        let http = http
            .tls_context(tls::TlsContext::builder().with_trust_store(trust).build().unwrap())
            .build_https();
        sender
            .client(&plain.to_builder().endpoint_url(&endpoint).http_client(http).build())
            .table("Shop")
    };
    for sender in SENDERS {
        let trusting =
            table(sender, tls::TrustStore::empty().with_pem_certificate(authority.pem()));
        trusting.create_table().including::<Customer>().if_not_exists().send().await.unwrap();
        trusting.put(&customer("a")).send().await.unwrap();
        assert_eq!(trusting.get(Customer::key("a")).send().await.unwrap(), Some(customer("a")));
        // A handshake that fails has sent nothing, so the outcome is known.
        fails(
            table(sender, tls::TrustStore::empty()).put(&customer("b")).send().await,
            ErrorKind::Unavailable,
            &["could not connect"],
        );
    }
}

#[tokio::test]
async fn tenants_use_one_connection() {
    use axum::serve::ListenerExt;

    for sender in SENDERS {
        let accepted = Arc::new(AtomicU32::new(0));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config =
            crate::support::external_config(&format!("http://{}", listener.local_addr().unwrap()));
        let count = accepted.clone();
        let listener = listener.tap_io(move |_| _ = count.fetch_add(1, Ordering::Relaxed));
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(async || "{}")).into_future(),
        );
        let client = sender.client(&config);
        for id in ["one", "two", "three"] {
            let table = client.with_credentials(credentials(id, id)).table("Shop");
            assert_eq!(table.get(Customer::key("a")).send().await.unwrap(), None);
        }
        assert_eq!(accepted.load(Ordering::Relaxed), 1, "{sender:?}");
    }
}
