//! The service's errors: what they mean, and how much of their text is safe to show.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_types::request_id::RequestId;

use super::attempt::Reply;
use crate::error::{Details, Error, ErrorKind};
use crate::wire::refusal::{Reason, Refusal};

/// Why another attempt may fare better.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Throttling,
    Transient,
    Conflict,
    /// An earlier attempt at this transaction is still running.
    InProgress,
    ExpiredCredentials,
    /// Perhaps the clock, if the reply's date says so.
    Signature,
}

fn meaning(code: &str) -> (ErrorKind, Option<Cause>) {
    match code {
        "ProvisionedThroughputExceededException"
        | "ProvisionedThroughputExceeded"
        | "ThrottlingException"
        | "ThrottlingError"
        | "RequestLimitExceeded"
        | "LimitExceededException" => (ErrorKind::Throttled, Some(Cause::Throttling)),
        "TransactionConflictException"
        | "TransactionConflict"
        | "ReplicatedWriteConflictException" => (ErrorKind::Contended, Some(Cause::Conflict)),
        "TransactionInProgressException" => (ErrorKind::Unavailable, Some(Cause::InProgress)),
        "InternalServerError"
        | "InternalFailure"
        | "ServiceUnavailable"
        | "RequestTimeout"
        | "RequestTimeoutException" => (ErrorKind::Unavailable, Some(Cause::Transient)),
        "ExpiredToken" | "ExpiredTokenException" => {
            (ErrorKind::AccessDenied, Some(Cause::ExpiredCredentials))
        }
        "InvalidSignatureException"
        | "SignatureDoesNotMatch"
        | "AuthFailure"
        | "RequestTimeTooSkewed"
        | "AccessDeniedException" => (ErrorKind::AccessDenied, Some(Cause::Signature)),
        "UnrecognizedClientException"
        | "InvalidClientTokenId"
        | "MissingAuthenticationTokenException"
        | "IncompleteSignatureException" => (ErrorKind::AccessDenied, None),
        "ConditionalCheckFailedException" | "ConditionalCheckFailed" => {
            (ErrorKind::ConditionFailed, None)
        }
        "ValidationException" | "ValidationError" | "SerializationException" => {
            (ErrorKind::InvalidRequest, None)
        }
        "ResourceNotFoundException" => (ErrorKind::TableNotFound, None),
        "ResourceInUseException" => (ErrorKind::ResourceInUse, None),
        "IdempotentParameterMismatchException" => (ErrorKind::TokenReused, None),
        "TrimmedDataAccessException" => (ErrorKind::StreamTrimmed, None),
        _ => (ErrorKind::Service, None),
    }
}

/// The service's message can quote values and, for a bad signature, the session token. So the
/// text says what we recognise in it, and the message itself waits behind an accessor.
fn explain(code: &str, message: &str) -> Error {
    const HINTS: [(&str, &str); 11] = [
        ("start key", "the cursor does not fit the read"),
        ("starting key", "the cursor does not fit the read"),
        (
            "backfilling vector index",
            "the index is still being built; `wait_until_active` waits for it",
        ),
        ("does not match the schema", "the key does not match the table's; `plan` shows how"),
        ("missing the key", "the key does not match the table's; `plan` shows how"),
        ("key schema element", "the key does not match the table's; `plan` shows how"),
        ("type mismatch", "a key attribute has another type than the table declares"),
        ("specified index", "the table lacks the index; `apply` adds it"),
        (
            "too many operators",
            "the condition has too many tests; for `modify`, add a `#[dynamo(version)]` field",
        ),
        ("item size", "the item would be over 400 KB"),
        ("significant digits", "a number would have more than 38 digits"),
    ];
    let (mut kind, _) = meaning(code);
    let lowercase = message.to_lowercase();
    let hint = HINTS
        .iter()
        .position(|(sign, _)| kind == ErrorKind::InvalidRequest && lowercase.contains(sign));
    match hint {
        Some(0 | 1) => kind = ErrorKind::InvalidCursor,
        Some(2) => kind = ErrorKind::TableNotActive,
        _ => {}
    }
    let text = match (hint, kind) {
        (Some(hint), _) => HINTS[hint].1,
        (_, ErrorKind::TableNotFound) => "it does not exist, or is not active yet",
        (_, ErrorKind::TokenReused) => {
            "an earlier request with this token may have been applied; this one differs from it, and was not"
        }
        _ if code == "AccessDeniedException" => message,
        _ => "see `Error::detail`",
    };
    Error::new(kind, format!("the service answered {code}: {text}"))
        .with_code(code)
        .with_detail(message)
}

/// The error in a reply that is not a success, and why a resend may help.
pub(super) fn read(reply: &Reply) -> (Error, Option<Cause>) {
    let parsed = Refusal::parse(&reply.body);
    let is_whole = parsed.is_ok();
    let Refusal { code, message, item, reasons, throttling } = parsed.unwrap_or_default();
    let code = reply.headers.get("x-amzn-errortype").unwrap_or(&code);
    let code = code.split(':').next().and_then(|code| code.rsplit('#').next()).unwrap_or_default();
    let by_status = match reply.status {
        429 => Some(Cause::Throttling),
        408 | 500.. => Some(Cause::Transient),
        _ => None,
    };
    if !is_whole || code.is_empty() {
        let kind = match by_status {
            Some(Cause::Throttling) => ErrorKind::Throttled,
            Some(_) => ErrorKind::Unavailable,
            None if matches!(reply.status, 401 | 403) => ErrorKind::AccessDenied,
            None => ErrorKind::Service,
        };
        let text = format!("the server answered HTTP {} with no DynamoDB error", reply.status);
        return (Error::new(kind, text), by_status);
    }
    // A transaction is worth resending only if every step's reason may pass.
    let decisive = reasons.iter().min_by_key(|reason| meaning(&reason.code).1.is_some());
    let (error, cause) = match decisive {
        Some(Reason { step, code: reason, .. }) => {
            (explain(reason, &message).with_code(code).in_step(*step), meaning(reason).1)
        }
        None => (explain(code, &message), meaning(code).1),
    };
    let is_refused = |reason: &Reason| meaning(&reason.code).0 == ErrorKind::ConditionFailed;
    let error = match (by_status, error.kind()) {
        (Some(Cause::Transient), _) => return (error.with_kind(ErrorKind::Unavailable), by_status),
        (_, ErrorKind::ConditionFailed) if reasons.is_empty() => {
            error.with(Details::Refused(vec![(0, item)]))
        }
        (_, ErrorKind::ConditionFailed) => {
            let refused = reasons.into_iter().filter(is_refused);
            error.with(Details::Refused(refused.map(|reason| (reason.step, reason.item)).collect()))
        }
        _ => error,
    };
    (error.with_throttling(throttling), cause.or(by_status))
}

/// An error of one of the SDK's own calls.
pub(crate) fn sdk_error<E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static>(
    error: SdkError<E>,
) -> Error {
    let request_id = error.request_id().map(str::to_owned);
    let (kind, text) = match &error {
        SdkError::ServiceError(_) if error.code().is_some() => {
            let code = error.code().unwrap_or_default();
            let (kind, message) = (meaning(code).0, error.message().unwrap_or_default());
            // Table operations hold no item data.
            let error = match kind {
                ErrorKind::AccessDenied => explain(code, message),
                _ => Error::new(kind, format!("the service answered {code}: {message}"))
                    .with_code(code)
                    .with_detail(message),
            };
            return error.with_request_id(request_id.as_deref());
        }
        SdkError::TimeoutError(_) => (ErrorKind::Timeout, "the call timed out"),
        SdkError::DispatchFailure(failure) if failure.is_timeout() => {
            (ErrorKind::Timeout, "the connection timed out")
        }
        SdkError::DispatchFailure(failure) if failure.is_io() => {
            (ErrorKind::Unavailable, "the connection failed")
        }
        SdkError::DispatchFailure(_) | SdkError::ConstructionFailure(_) => (
            ErrorKind::Configuration,
            "the SDK could not send; check the region, endpoint and credentials",
        ),
        _ => (ErrorKind::Unavailable, "the reply is damaged"),
    };
    let explained = Error::new(kind, text).with_request_id(request_id.as_deref());
    // The `SdkError` itself would show the raw reply in its `Debug`.
    error.into_source().into_iter().fold(explained, Error::with_source)
}
