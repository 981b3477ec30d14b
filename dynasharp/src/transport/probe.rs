//! Asks the SDK where and how it would send a request, so that we cannot choose otherwise.
//!
//! A `GetItem` runs through the SDK's whole pipeline and is stopped just before it would be sent.
//! That yields the URL, credentials, signing scope and connections that the SDK chose.

use std::sync::{Arc, Mutex, PoisonError};

use aws_credential_types::Credentials;
use aws_runtime::auth::sigv4::{SCHEME_ID, SigV4Signer};
use aws_sdk_dynamodb::config::interceptors::BeforeTransmitInterceptorContextRef;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::config::{Builder, ConfigBag, HttpClient, Intercept, RuntimeComponents};
use aws_smithy_runtime_api::client::auth::{
    AuthScheme, AuthSchemeEndpointConfig, AuthSchemeId, Sign,
};
use aws_smithy_runtime_api::client::http::HttpConnectorSettings;
use aws_smithy_runtime_api::client::identity::{Identity, SharedIdentityResolver};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::runtime_components::GetIdentityResolver;
use http::{HeaderName, HeaderValue};

use super::attempt::{CONTENT_TYPE, not_json};
use super::route::{Route, arn};
use super::sdk_error;
use super::sign::{Signer, Stamp};
use crate::debug::opaque_debug;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::value::Moment;

/// How long an answer is used. The SDK's own cache decides when credentials are reloaded.
const LIFETIME_SECONDS: i64 = 10;

pub(super) async fn ask(sdk: &aws_sdk_dynamodb::Client, table: &str, now: Moment) -> Result<Route> {
    let probe = Probe { table_arn: arn(table).map(str::to_owned), now, found: Arc::default() };
    let request = sdk.get_item().table_name(table).customize();
    let request = request.config_override(Builder::new().push_auth_scheme(probe.clone()));
    let outcome = request.interceptor(probe.clone()).send().await;
    let route = probe.found.lock().unwrap_or_else(PoisonError::into_inner).route.take();
    match (route, outcome) {
        (Some(route), _) => route,
        (None, Err(error)) => Err(sdk_error(error)),
        (None, Ok(_)) => Err(unusable("an interceptor answered in the SDK's place")),
    }
}

fn unusable(reason: &str) -> Error {
    Error::new(ErrorKind::Configuration, format!("cannot send directly: {reason}"))
}

#[derive(Clone)]
struct Probe {
    table_arn: Option<String>,
    now: Moment,
    found: Arc<Mutex<Found>>,
}

#[derive(Default)]
struct Found {
    identity: Option<Identity>,
    route: Option<Result<Route>>,
}

opaque_debug!([] Probe;);

impl AuthScheme for Probe {
    fn scheme_id(&self) -> AuthSchemeId {
        SCHEME_ID
    }

    fn identity_resolver(
        &self,
        resolvers: &dyn GetIdentityResolver,
    ) -> Option<SharedIdentityResolver> {
        resolvers.identity_resolver(SCHEME_ID)
    }

    fn signer(&self) -> &dyn Sign {
        self
    }
}

impl Sign for Probe {
    fn sign_http_request(
        &self,
        request: &mut HttpRequest,
        identity: &Identity,
        endpoint: AuthSchemeEndpointConfig<'_>,
        components: &RuntimeComponents,
        config: &ConfigBag,
    ) -> Result<(), BoxError> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner).identity = Some(identity.clone());
        SigV4Signer::new().sign_http_request(request, identity, endpoint, components, config)
    }
}

impl Intercept for Probe {
    fn name(&self) -> &'static str {
        "dynasharp route"
    }

    fn read_before_transmit(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        components: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.route =
            Some(self.route(context.request(), found.identity.take(), components, config));
        Err("dynasharp only asked for the route".into())
    }
}

impl Probe {
    fn route(
        &self,
        request: &HttpRequest,
        identity: Option<Identity>,
        components: &RuntimeComponents,
        config: &ConfigBag,
    ) -> Result<Route> {
        if request.headers().get("content-type") != Some(CONTENT_TYPE) {
            return Err(not_json());
        }
        let unsigned = || unusable("the request is not signed with AWS credentials");
        let identity = identity.ok_or_else(unsigned)?;
        let credentials = identity.data::<Credentials>().ok_or_else(unsigned)?.clone();
        // The header ends `/region/service/aws4_request, SignedHeaders=..`.
        let mut scope =
            request.headers().get("authorization").ok_or_else(unsigned)?.rsplit('/').skip(1);
        let (service, region) = scope.next().zip(scope.next()).ok_or_else(unsigned)?;
        let uri: http::Uri =
            request.uri().parse().map_err(|_| unusable("the endpoint is not a URL"))?;

        let copied = ["user-agent", "x-amz-security-token"].into_iter().filter_map(|name| {
            let mut value = HeaderValue::from_str(request.headers().get(name)?).ok()?;
            value.set_sensitive(name == "x-amz-security-token");
            Some((HeaderName::from_static(name), value))
        });
        let timeouts = config.load::<TimeoutConfig>();
        let mut settings = HttpConnectorSettings::builder();
        settings.set_connect_timeout(timeouts.and_then(TimeoutConfig::connect_timeout));
        settings.set_read_timeout(timeouts.and_then(TimeoutConfig::read_timeout));
        let http = components.http_client().ok_or_else(|| unusable("there is no HTTP client"))?;

        let expiry =
            identity.expiration().map_or(i64::MAX, |time| Moment::from_system(time).seconds);
        let now = self.now.seconds;
        Ok(Route {
            table_arn: self.table_arn.clone(),
            valid: now - LIFETIME_SECONDS..(now + LIFETIME_SECONDS).min(expiry - LIFETIME_SECONDS),
            headers: copied.collect(),
            signer: Signer::new(credentials, region, service, &uri, Stamp::new(self.now)?),
            prepared: Default::default(),
            connector: http.http_connector(&settings.build(), components),
            in_lambda: std::env::var_os("AWS_LAMBDA_FUNCTION_NAME").is_some(),
            components: components.clone(),
            identity,
            uri,
        })
    }
}
