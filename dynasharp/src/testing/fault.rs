//! What can go wrong with a request.

use std::time::{Duration, SystemTime};

use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::date_time::{DateTime, Format};
use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde_json::json;

use super::SentRequest;
use crate::wire::server::{self, Withheld};

/// What happens to one request. "After" means after the server has acted on it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// Nothing: the request goes through.
    Pass,
    /// The request is held back so long, and then goes through.
    Delay(Duration),
    /// This is the reply, and the server sees nothing. See [`reply`](Self::reply) and [`error`](Self::error).
    Reply {
        /// The HTTP status.
        status: u16,
        /// Further headers.
        headers: Vec<(&'static str, String)>,
        /// The body.
        body: Bytes,
    },
    /// A throttling error.
    Throttle,
    /// HTTP 500, and the server sees nothing.
    ServerErrorBefore,
    /// HTTP 500 after.
    ServerErrorAfter,
    /// The connection drops, and the server sees nothing.
    DropBefore,
    /// The connection drops after.
    DropAfter,
    /// The connection drops, and the request reaches the server so long afterwards. See
    /// [`Faults::wait_for_late_requests`](super::Faults::wait_for_late_requests).
    Late(Duration),
    /// No reply ever comes, and the server sees nothing.
    Stall,
    /// The reply's body stops halfway, and never ends.
    StallInBody,
    /// The connection drops halfway through the reply's body.
    CutBody,
    /// One byte of the reply's body is changed.
    CorruptBody,
    /// The reply's `x-amz-crc32` is wrong.
    WrongChecksum,
    /// A proxy's HTML page with status 502, after.
    HtmlPage,
    /// The last so many items of a batch are left unprocessed. This rewrites the request, so the
    /// server must not check signatures.
    Unprocessed(usize),
    /// The item is in another transaction.
    Conflict,
    /// The credentials have expired.
    ExpiredCredentials,
    /// The signature is refused, by a server whose clock shows this time.
    SkewedClock(SystemTime),
}

fn response(status: u16, body: impl Into<Bytes>) -> HttpResponse {
    let body = body.into();
    let checksum = crc32fast::hash(&body).to_string();
    let mut response = HttpResponse::new(
        status.try_into().expect("a status is from 100 to 999"),
        SdkBody::from(body),
    );
    response.headers_mut().insert("x-amz-crc32", checksum);
    response.headers_mut().insert("x-amzn-requestid", "injected");
    response
}

fn dropped() -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::ConnectionReset, "injected fault")
}

impl Fault {
    /// A successful reply with this JSON.
    pub fn reply(body: impl ToString) -> Self {
        Self::json(200, &body)
    }

    /// An HTTP 400 with this error code, such as `ResourceInUseException`.
    pub fn error(code: &str) -> Self {
        Self::json(400, &server::error(code))
    }

    fn json(status: u16, body: &impl ToString) -> Self {
        Self::Reply { status, headers: Vec::new(), body: body.to_string().into() }
    }

    /// A skewed clock is left out, since it would last beyond the request.
    pub(super) fn random(operation: &str, rng: &mut fastrand::Rng) -> Self {
        let mut faults = vec![
            Self::Throttle,
            Self::ServerErrorBefore,
            Self::ServerErrorAfter,
            Self::DropBefore,
            Self::DropAfter,
            Self::Late(Duration::from_millis(rng.u64(..100))),
            Self::Stall,
            Self::StallInBody,
            Self::CutBody,
            Self::CorruptBody,
            Self::WrongChecksum,
            Self::HtmlPage,
            Self::ExpiredCredentials,
        ];
        match operation {
            "BatchGetItem" | "BatchWriteItem" => {
                faults.extend((0..4).map(|_| Self::Unprocessed(rng.usize(1..=25))))
            }
            "PutItem" | "UpdateItem" | "DeleteItem" | "TransactWriteItems" | "TransactGetItems" => {
                faults.push(Self::Conflict)
            }
            _ => {}
        }
        faults.swap_remove(rng.usize(..faults.len()))
    }

    /// The fault as a fixed reply, if it is one.
    fn as_reply(&self, sent: &SentRequest) -> Option<Self> {
        Some(match self {
            Self::Reply { .. } => self.clone(),
            Self::Throttle => Self::error("ProvisionedThroughputExceededException"),
            Self::ServerErrorBefore | Self::ServerErrorAfter => {
                Self::json(500, &server::error("InternalServerError"))
            }
            Self::HtmlPage => Self::Reply {
                status: 502,
                headers: Vec::new(),
                body: "<html><h1>502 Bad Gateway</h1></html>".into(),
            },
            Self::ExpiredCredentials => Self::error("ExpiredTokenException"),
            Self::Conflict => Self::json(400, &server::conflict(&sent.json())),
            Self::SkewedClock(time) => {
                let Self::Reply { status, body, .. } = Self::error("InvalidSignatureException")
                else {
                    return None;
                };
                Self::Reply {
                    status,
                    headers: vec![("date", DateTime::from(*time).fmt(Format::HttpDate).ok()?)],
                    body,
                }
            }
            _ => return None,
        })
    }

    pub(super) async fn inflict(
        &self,
        sent: &SentRequest,
        request: HttpRequest,
        server: Option<SharedHttpConnector>,
    ) -> Result<HttpResponse, ConnectorError> {
        let forward = async |request| {
            let server = server.ok_or_else(|| {
                ConnectorError::user(format!("no reply is scripted for {}", sent.operation).into())
            })?;
            let mut reply = server.call(request).await?;
            let body = reply.body_mut().collect().await.map_err(ConnectorError::io)?.to_bytes();
            *reply.body_mut() = SdkBody::from(body.clone());
            Ok::<_, ConnectorError>((reply, body))
        };
        match self {
            Self::DropBefore | Self::Late(_) => return Err(ConnectorError::io(dropped().into())),
            Self::Stall => return std::future::pending().await,
            Self::Delay(delay) => tokio::time::sleep(*delay).await,
            Self::Unprocessed(count) => {
                return leave_unprocessed(*count, sent, request, forward).await;
            }
            _ => {}
        }
        if let Some(Self::Reply { status, headers, body }) = self.as_reply(sent) {
            if matches!(self, Self::ServerErrorAfter | Self::HtmlPage) {
                forward(request).await?;
            }
            let mut reply = response(status, body);
            headers
                .into_iter()
                .for_each(|(name, value)| drop(reply.headers_mut().insert(name, value)));
            return Ok(reply);
        }
        let (mut reply, body) = forward(request).await?;
        let (checksum, half) =
            (crc32fast::hash(&body), stream::iter([Ok(Frame::data(body.slice(..body.len() / 2)))]));
        match self {
            Self::DropAfter => return Err(ConnectorError::io(dropped().into())),
            Self::StallInBody => {
                *reply.body_mut() =
                    SdkBody::from_body_1_x(StreamBody::new(half.chain(stream::pending())))
            }
            Self::CutBody => {
                *reply.body_mut() = SdkBody::from_body_1_x(StreamBody::new(
                    half.chain(stream::iter([Err(dropped())])),
                ))
            }
            Self::WrongChecksum => {
                drop(reply.headers_mut().insert("x-amz-crc32", (!checksum).to_string()))
            }
            Self::CorruptBody => {
                let mut changed = body.to_vec();
                changed.get_mut(body.len() / 2).into_iter().for_each(|byte| *byte ^= 1);
                reply.headers_mut().insert("x-amz-crc32", checksum.to_string());
                *reply.body_mut() = SdkBody::from(changed);
            }
            _ => {}
        }
        Ok(reply)
    }
}

async fn leave_unprocessed(
    count: usize,
    sent: &SentRequest,
    mut request: HttpRequest,
    forward: impl AsyncFnOnce(HttpRequest) -> Result<(HttpResponse, Bytes), ConnectorError>,
) -> Result<HttpResponse, ConnectorError> {
    let mut body = sent.json();
    let Some((withheld, has_rest)) = Withheld::take(&mut body, count) else {
        return forward(request).await.map(|(reply, _)| reply);
    };
    let mut reply = json!({});
    if has_rest {
        request.headers_mut().remove("content-length");
        *request.body_mut() = SdkBody::from(body.to_string());
        match forward(request).await? {
            (failure, _) if !failure.status().is_success() => return Ok(failure),
            (_, body) => {
                reply = serde_json::from_slice(&body)
                    .map_err(|error| ConnectorError::io(error.into()))?
            }
        }
    }
    withheld.add_to(&mut reply, sent.operation == "BatchGetItem");
    Ok(response(200, reply.to_string()))
}
