//! Signs and sends a request on the SDK's HTTP client, without the SDK's pipeline.

use std::pin::pin;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use aws_sdk_dynamodb::config::{ConfigBag, ResolveCachedIdentity, RuntimeComponents};
use aws_smithy_runtime_api::client::connection::CaptureSmithyConnection;
use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector};
use aws_smithy_runtime_api::client::identity::Identity;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::Instant;

use super::attempt::{CONTENT_TYPE, Lost, MAX_REPLY, Reply, TARGET, confirms};
use super::sign::{Presigned, Signer, Stamp};
use super::within;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::value::Moment;
use crate::wire::Operation;

const DATE: HeaderName = HeaderName::from_static("x-amz-date");
const TRACE: HeaderName = HeaderName::from_static("x-amzn-trace-id");

pub(super) struct Route {
    pub(super) serves: Destination<String>,
    pub(super) valid: std::ops::Range<i64>,
    /// When its credentials are about to expire.
    pub(super) lasts_until: i64,
    /// Whether a connection is given up after a transient error.
    pub(super) reconnects: bool,
    pub(super) uri: http::Uri,
    pub(super) headers: Vec<(HeaderName, HeaderValue)>,
    pub(super) signer: Signer,
    /// For each operation, its request of the last second in which it was sent.
    pub(super) prepared: [ArcSwapOption<Prepared>; Operation::COUNT],
    pub(super) connector: SharedHttpConnector,
    pub(super) in_lambda: bool,
    pub(super) identity: Identity,
    pub(super) components: RuntimeComponents,
}

/// What, of a request, decides its URL.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Destination<Text> {
    /// A table's ARN can choose another account's endpoint. All plain names share one route.
    table_arn: Option<Text>,
    /// Searches have a host of their own.
    pub(super) is_search: bool,
}

impl<'a> Destination<&'a str> {
    #[inline]
    pub(super) fn of(table: &'a str, operation: Operation) -> Self {
        let table_arn = table.starts_with("arn:").then_some(table);
        Self { table_arn, is_search: operation == Operation::SearchVectors }
    }

    pub(super) fn owned(self) -> Destination<String> {
        Destination { table_arn: self.table_arn.map(str::to_owned), is_search: self.is_search }
    }

    #[inline]
    pub(super) fn is_served_by(self, Route { serves, .. }: &Route) -> bool {
        (serves.table_arn.as_deref(), serves.is_search) == (self.table_arn, self.is_search)
    }
}

/// A request that lacks only its body and signature.
pub(super) struct Prepared {
    second: i64,
    request: HttpRequest,
    signature: Presigned,
}

impl Prepared {
    fn complete(&self, body: Bytes) -> Result<HttpRequest, BoxError> {
        let mut authorization =
            HeaderValue::from_maybe_shared(Bytes::from(self.signature.sign(&body)))?;
        authorization.set_sensitive(true);
        let mut request = self.request.try_clone().ok_or("the request cannot be copied")?;
        request.headers_mut().insert(AUTHORIZATION, authorization);
        *request.body_mut() = SdkBody::from(body);
        Ok(request)
    }
}

impl Route {
    /// Tells the SDK's cache that the service refused these credentials.
    pub(super) fn reject_credentials(&self) {
        self.components.identity_cache().invalidate(
            &self.identity,
            &self.components,
            &ConfigBag::base(),
        );
    }

    #[cold]
    fn prepare(&self, operation: Operation, now: Moment) -> Result<Prepared, BoxError> {
        let stamp = Stamp::new(now)?;
        let mut request = http::Request::post(self.uri.clone()).body(SdkBody::empty())?;
        request.headers_mut().extend(self.headers.iter().cloned().chain([
            (http::header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE)),
            (TARGET, HeaderValue::from_static(operation.target())),
            (DATE, HeaderValue::from_bytes(&stamp.0)?),
            (AUTHORIZATION, HeaderValue::from_static("")),
        ]));
        let signature = self.signer.prepare(stamp, operation.target());
        Ok(Prepared { second: now.seconds, request: request.try_into()?, signature })
    }

    fn request(
        &self,
        operation: Operation,
        body: Bytes,
        now: Moment,
    ) -> Result<HttpRequest, BoxError> {
        let slot = &self.prepared[operation as usize];
        let mut request = match slot.load().as_deref() {
            Some(prepared) if prepared.second == now.seconds => prepared.complete(body)?,
            _ => {
                let prepared = Arc::new(self.prepare(operation, now)?);
                slot.store(Some(prepared.clone()));
                prepared.complete(body)?
            }
        };
        // Lambda detects a function that triggers itself by this header, new for each invocation.
        if self.in_lambda
            && let Some(id) =
                std::env::var("_X_AMZN_TRACE_ID").ok().and_then(|id| HeaderValue::try_from(id).ok())
        {
            request.headers_mut().try_insert(TRACE, id)?;
        }
        Ok(request)
    }

    #[inline]
    pub(super) async fn send(
        &self,
        operation: Operation,
        body: Bytes,
        now: Moment,
        until: Option<Instant>,
    ) -> Result<Reply, Lost> {
        let connection = self.reconnects.then(CaptureSmithyConnection::new);
        let reply = self
            .request(operation, body, now)
            .map(|mut request| {
                connection.iter().for_each(|capture| request.add_extension(capture.clone()));
                self.connector.call(request)
            })
            .map_err(|error| {
                Lost::unsent(
                    Error::new(ErrorKind::Configuration, "could not sign the request")
                        .with_source(error),
                )
            })?;
        let reply = within(until, reply).await.ok_or_else(|| Lost::timed_out(true))?;
        let mut reply = reply.map_err(Lost::in_connector)?;
        if reply.status().is_server_error()
            && let Some(connection) = connection.and_then(|capture| capture.get())
        {
            connection.poison();
        }
        let body = within(until, pin!(read_body(reply.body_mut()))).await;
        let (status, headers) =
            (reply.status().as_u16(), std::mem::replace(reply.headers_mut(), Headers::new()));
        match body.unwrap_or_else(|| Err(Lost::timed_out(true))) {
            Ok(body) => Ok(Reply { status, headers, body }),
            Err(lost) => Err(Lost { is_confirmed: confirms(status, &headers), ..lost }),
        }
    }
}

#[inline]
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
