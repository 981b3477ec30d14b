//! Asks the SDK where and how it would send a request, so that we cannot choose otherwise.
//!
//! A `GetItem` or a search runs through the SDK's pipeline and is stopped where it would be signed.
//! That yields the URL, credentials, signing scope and connections that the SDK chose.

use std::sync::{Arc, Mutex, PoisonError};

use aws_credential_types::Credentials;
use aws_runtime::auth::sigv4::SCHEME_ID;
use aws_sdk_dynamodb::config::retry::{ReconnectMode, RetryConfig};
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::config::{Builder, ConfigBag, HttpClient, RuntimeComponents};
use aws_smithy_runtime_api::client::auth::{
    AuthScheme, AuthSchemeEndpointConfig, AuthSchemeId, Sign,
};
use aws_smithy_runtime_api::client::http::HttpConnectorSettings;
use aws_smithy_runtime_api::client::identity::{Identity, SharedIdentityResolver};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::runtime_components::GetIdentityResolver;
use aws_types::SigningName;
use aws_types::region::SigningRegion;
use http::{HeaderName, HeaderValue};

use super::attempt::check_protocol;
use super::route::{Destination, Route};
use super::sdk_error;
use super::sign::{Signer, Stamp};
use crate::debug::opaque_debug;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::value::Moment;

/// How long an answer is used. The SDK's own cache decides when credentials are reloaded.
const LIFETIME_SECONDS: i64 = 10;

pub(super) async fn ask(
    sdk: &aws_sdk_dynamodb::Client,
    table: &str,
    serves: Destination<String>,
    now: Moment,
) -> Result<Route> {
    let (found, is_search) = (Arc::default(), serves.is_search);
    let probing = Builder::new().push_auth_scheme(Probe { serves, now, found: Arc::clone(&found) });
    let failure = if is_search {
        let request = sdk.search_vectors().table_name(table).customize();
        request.config_override(probing).send().await.err().map(sdk_error)
    } else {
        let request = sdk.get_item().table_name(table).customize();
        request.config_override(probing).send().await.err().map(sdk_error)
    };
    let route = found.lock().unwrap_or_else(PoisonError::into_inner).take();
    route.unwrap_or_else(|| Err(failure.unwrap_or_else(unsigned)))
}

fn unusable(reason: &str) -> Error {
    Error::new(ErrorKind::Configuration, format!("cannot send directly: {reason}"))
}

fn unsigned() -> Error {
    unusable("the request is not signed with AWS credentials")
}

struct Probe {
    serves: Destination<String>,
    now: Moment,
    found: Arc<Mutex<Option<Result<Route>>>>,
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
        let route = self.route(request, identity, &endpoint, components, config);
        *self.found.lock().unwrap_or_else(PoisonError::into_inner) = Some(route);
        Err("dynasharp only asked for the route".into())
    }
}

impl Probe {
    fn route(
        &self,
        request: &HttpRequest,
        identity: &Identity,
        endpoint: &AuthSchemeEndpointConfig<'_>,
        components: &RuntimeComponents,
        config: &ConfigBag,
    ) -> Result<Route> {
        check_protocol(config)?;
        let credentials = identity.data::<Credentials>().ok_or_else(unsigned)?.clone();
        // As for the SDK's own signer, an endpoint's scope wins over the client's.
        let of_endpoint = |part| endpoint.get(part).and_then(|text| text.as_string());
        let region =
            of_endpoint("signingRegion").or(config.load::<SigningRegion>().map(AsRef::as_ref));
        let service =
            of_endpoint("signingName").or(config.load::<SigningName>().map(AsRef::as_ref));
        let (region, service) =
            region.zip(service).ok_or_else(|| unusable("there is no region"))?;
        let uri: http::Uri =
            request.uri().parse().map_err(|_| unusable("the endpoint is not a URL"))?;

        let headers = [
            header("user-agent", request.headers().get("user-agent"), false)?,
            header("x-amz-security-token", credentials.session_token(), true)?,
        ];
        let timeouts = config.load::<TimeoutConfig>();
        let mut settings = HttpConnectorSettings::builder();
        settings.set_connect_timeout(timeouts.and_then(TimeoutConfig::connect_timeout));
        settings.set_read_timeout(timeouts.and_then(TimeoutConfig::read_timeout));
        let http = components.http_client().ok_or_else(|| unusable("there is no HTTP client"))?;

        let expiry =
            identity.expiration().map_or(i64::MAX, |time| Moment::from_system(time).seconds);
        let now = self.now.seconds;
        Ok(Route {
            serves: self.serves.clone(),
            valid: now - LIFETIME_SECONDS..(now + LIFETIME_SECONDS).min(expiry - LIFETIME_SECONDS),
            lasts_until: expiry - LIFETIME_SECONDS,
            reconnects: config.load::<RetryConfig>().is_none_or(|retry| {
                retry.reconnect_mode() == ReconnectMode::ReconnectOnTransientError
            }),
            headers: headers.into_iter().flatten().collect(),
            signer: Signer::new(credentials, region, service, &uri, Stamp::new(self.now)?),
            prepared: Default::default(),
            connector: http.http_connector(&settings.build(), components),
            in_lambda: std::env::var_os("AWS_LAMBDA_FUNCTION_NAME").is_some(),
            components: components.clone(),
            identity: identity.clone(),
            uri,
        })
    }
}

fn header(
    name: &'static str,
    text: Option<&str>,
    is_secret: bool,
) -> Result<Option<(HeaderName, HeaderValue)>> {
    let Some(text) = text else { return Ok(None) };
    let mut value = HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| unusable(&format!("`{name}` holds a character that no header can")))?;
    value.set_sensitive(is_secret);
    Ok(Some((HeaderName::from_static(name), value)))
}
