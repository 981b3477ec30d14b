//! What both senders take and give.

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_schema::protocol::SharedClientProtocol;
use aws_smithy_types::config_bag::ConfigBag;
use bytes::Bytes;

use crate::error::{BoxError, Error, ErrorKind, Result};

/// DynamoDB returns at most 16 MB of items, whose JSON can be several times as long.
pub(super) const MAX_REPLY: usize = 128 * 1024 * 1024;
pub(super) const CONTENT_TYPE: &str = "application/x-amz-json-1.0";

pub(super) const CHECKSUM: &str = "x-amz-crc32";
const REQUEST_ID: &str = "x-amzn-requestid";
pub(super) const TARGET: http::HeaderName = http::HeaderName::from_static("x-amz-target");

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: Headers,
    pub(super) body: Bytes,
}

impl Reply {
    pub(super) fn request_id(&self) -> Option<&str> {
        self.headers.get(REQUEST_ID)
    }

    /// A response whose body the SDK has read to its end.
    pub(super) fn copied(response: &HttpResponse) -> Option<Self> {
        let body = Bytes::copy_from_slice(response.body().bytes()?);
        Some(Self { status: response.status().as_u16(), headers: response.headers().clone(), body })
    }

    #[inline]
    pub(super) fn matches_checksum(&self) -> bool {
        let checksum = self.headers.iter_bytes().find(|(name, _)| *name == CHECKSUM);
        checksum.is_none_or(|(_, sum)| {
            str::from_utf8(sum).unwrap_or_default().parse() == Ok(crc32fast::hash(&self.body))
        })
    }
}

/// Whether a reply's head is DynamoDB's own success, and not a proxy's.
pub(super) fn confirms(status: u16, headers: &Headers) -> bool {
    status == 200 && headers.get(REQUEST_ID).is_some_and(|id| !id.is_empty())
}

/// An attempt that brought no whole reply.
pub(super) struct Lost {
    pub(super) error: Error,
    /// Whether the service may have acted on the request.
    pub(super) may_have_arrived: bool,
    pub(super) is_transient: bool,
    /// Whether the reply began as DynamoDB's success does.
    pub(super) is_confirmed: bool,
}

impl Lost {
    pub(super) fn unsent(error: Error) -> Self {
        Self { error, may_have_arrived: false, is_transient: false, is_confirmed: false }
    }

    pub(super) fn midway(error: Error) -> Self {
        Self { error, may_have_arrived: true, is_transient: true, is_confirmed: false }
    }

    pub(super) fn timed_out(may_have_arrived: bool) -> Self {
        let error = Error::new(ErrorKind::Timeout, "the time limit passed");
        Self { may_have_arrived, ..Self::midway(error) }
    }

    pub(super) fn in_body(error: BoxError) -> Self {
        if error.is::<http_body_util::LengthLimitError>() {
            return Self::oversize();
        }
        Self::midway(Error::new(ErrorKind::Unavailable, "the reply broke off").with_source(error))
    }

    pub(super) fn oversize() -> Self {
        let error = Error::new(ErrorKind::Unavailable, "the reply is over the limit of 128 MB");
        Self { is_transient: false, ..Self::midway(error) }
    }

    pub(super) fn in_connector(error: ConnectorError) -> Self {
        let first: &(dyn std::error::Error + 'static) = &error;
        let never_connected = std::iter::successors(Some(first), |error| error.source())
            .filter_map(|error| error.downcast_ref::<hyper_util::client::legacy::Error>())
            .any(hyper_util::client::legacy::Error::is_connect);
        let (kind, message) = match (error.is_timeout(), never_connected) {
            (true, _) => (ErrorKind::Timeout, "the connection timed out"),
            (_, true) => (ErrorKind::Unavailable, "could not connect"),
            _ => (ErrorKind::Unavailable, "the connection failed"),
        };
        Self {
            is_transient: !error.is_user(),
            is_confirmed: false,
            may_have_arrived: !never_connected,
            error: Error::new(kind, message).with_source(error),
        }
    }
}

/// Our bodies are JSON, so no other protocol can carry them.
pub(super) fn check_protocol(config: &ConfigBag) -> Result<()> {
    match config.load::<SharedClientProtocol>().map(|protocol| protocol.protocol_id().as_str()) {
        Some("aws.protocols#awsJson1_0") => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Configuration,
            "the SDK configuration selects a protocol other than DynamoDB's JSON",
        )),
    }
}
