//! Signs and sends a request on the SDK's HTTP client, without the SDK's pipeline.

use std::sync::Arc;

use arc_swap::ArcSwap;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use http_body::Body;
use http_body_util::BodyExt;

use super::attempt::{Lost, MAX_REPLY, Operation, Reply};
use super::route::{Route, arn};
use super::sign::Stamp;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::value::Moment;

const DATE: HeaderName = HeaderName::from_static("x-amz-date");
const TARGET: HeaderName = HeaderName::from_static("x-amz-target");
const TRACE: HeaderName = HeaderName::from_static("x-amzn-trace-id");

#[derive(Default)]
pub(super) struct Direct {
    routes: ArcSwap<Vec<Arc<Route>>>,
    /// Held while asking the SDK, so that one refresh serves all who wait for it.
    asking: tokio::sync::Mutex<()>,
}

impl Direct {
    pub(super) fn known_route(&self, table: &str, now: Moment) -> Option<Arc<Route>> {
        let serves = |route: &&Arc<Route>| {
            route.table_arn.as_deref() == arn(table) && route.valid.contains(&now.seconds)
        };
        self.routes.load().iter().find(serves).cloned()
    }

    pub(super) async fn new_route(
        &self,
        sdk: &aws_sdk_dynamodb::Client,
        table: &str,
        now: Moment,
    ) -> Result<Arc<Route>> {
        let _asking = self.asking.lock().await;
        if let Some(route) = self.known_route(table, now) {
            return Ok(route);
        }
        let route = Arc::new(Route::ask(sdk, table, now).await?);
        self.routes.rcu(|routes| {
            let others = routes.iter().filter(|other| {
                other.table_arn != route.table_arn && other.valid.contains(&now.seconds)
            });
            others.chain([&route]).cloned().collect::<Vec<_>>()
        });
        Ok(route)
    }

    pub(super) fn forget(&self, route: &Arc<Route>) {
        route.reject_credentials();
        self.routes.rcu(|routes| {
            routes.iter().filter(|other| !Arc::ptr_eq(other, route)).cloned().collect::<Vec<_>>()
        });
    }
}

impl Route {
    fn request(
        &self,
        operation: Operation,
        body: Bytes,
        now: Moment,
    ) -> Result<HttpRequest, BoxError> {
        let stamp = Stamp::new(now)?;
        let signature = self.signer.sign(stamp, operation.target(), &body);
        let mut authorization = HeaderValue::from_maybe_shared(Bytes::from(signature))?;
        authorization.set_sensitive(true);
        let mut headers = HeaderMap::with_capacity(self.headers.len() + 3);
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        headers.insert(TARGET, HeaderValue::from_static(operation.target()));
        headers.insert(DATE, HeaderValue::from_bytes(&stamp.0)?);
        headers.insert(AUTHORIZATION, authorization);
        // Lambda detects a function that triggers itself by this header, new for each invocation.
        if self.in_lambda
            && let Some(id) =
                std::env::var("_X_AMZN_TRACE_ID").ok().and_then(|id| id.try_into().ok())
        {
            headers.insert(TRACE, id);
        }
        let mut request = http::Request::new(SdkBody::from(body));
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = headers;
        Ok(request.try_into()?)
    }

    pub(super) async fn send(
        &self,
        operation: Operation,
        body: Bytes,
        now: Moment,
    ) -> Result<Reply, Lost> {
        let reply = self
            .request(operation, body, now)
            .map(|request| self.connector.call(request))
            .map_err(|error| {
                Lost::unsent(
                    Error::new(ErrorKind::Configuration, "could not sign the request")
                        .with_source(error),
                )
            })?;
        let mut reply = reply.await.map_err(Lost::in_connector)?;
        let body = read_body(reply.body_mut()).await?;
        let headers = std::mem::replace(reply.headers_mut(), Headers::new());
        Ok(Reply { status: reply.status().as_u16(), headers, body })
    }
}

async fn read_body(body: &mut SdkBody) -> Result<Bytes, Lost> {
    let announced = usize::try_from(Body::size_hint(body).lower()).unwrap_or(usize::MAX);
    // A reply in one piece is never copied.
    let (mut first, mut joined) = (Bytes::new(), Vec::new());
    while announced.max(first.len()).max(joined.len()) <= MAX_REPLY {
        let Some(frame) = body.frame().await else {
            return Ok(if joined.is_empty() { first } else { joined.into() });
        };
        let piece = frame.map_err(Lost::in_body)?.into_data().unwrap_or_default();
        if first.is_empty() {
            first = piece;
            continue;
        }
        if joined.is_empty() {
            joined.reserve(announced);
            joined.extend_from_slice(&first);
        }
        joined.extend_from_slice(&piece);
    }
    Err(Lost::oversize())
}
