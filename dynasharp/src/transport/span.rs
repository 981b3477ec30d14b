//! The span of one request, by OpenTelemetry's database conventions.

use tracing::Span;
use tracing::field::Empty;

use crate::error::Error;
use crate::observe::Watch;

#[inline]
pub(crate) fn open(operation: &str, table: &str, command: Option<&Watch>) -> Span {
    let _parent = command.map(|watch| watch.span.enter());
    tracing::info_span!(
        "dynamodb",
        otel.name = %format_args!("{operation} {table}"),
        otel.kind = "client",
        db.system.name = "aws.dynamodb",
        db.operation.name = operation,
        db.collection.name = table,
        aws.request_id = Empty,
        dynasharp.attempts = Empty,
        error.type = Empty,
    )
}

pub(crate) fn record_failure(span: &Span, error: &Error) {
    span.record(
        "error.type",
        error.code().map_or_else(|| format!("{:?}", error.kind()), str::to_owned),
    );
}
