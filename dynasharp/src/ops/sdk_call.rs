//! Table and stream operations, which the SDK sends and retries.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::RequestId;
use tracing::Instrument;

use super::Table;
use crate::error::{Error, ErrorKind, Result};
use crate::transport::{sdk_error, span};

/// The SDK by default waits without end for a body that has stalled.
const DEFAULT_LIMIT: Duration = Duration::from_secs(60);

impl Table {
    /// Awaits one such operation, in a span and under a time limit.
    pub(crate) async fn sdk_call<
        T: RequestId,
        E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
    >(
        &self,
        operation: &'static str,
        sending: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> Result<T> {
        let timeouts = self.client().sdk().config().timeout_config();
        let own_limit =
            timeouts.and_then(|set| set.operation_attempt_timeout().or(set.operation_timeout()));
        let limit = if own_limit.is_some() { Duration::MAX } else { DEFAULT_LIMIT };
        let span = span::open(operation, self.name(), self.watch().map(Arc::as_ref));
        self.watch().iter().for_each(|watch| watch.event().requests += 1);
        let sending = async { sending.await.map_err(sdk_error) }.instrument(span.clone());
        let result = time_limited(limit, sending).await;
        span.record(
            "aws.request_id",
            result.as_ref().map_or_else(Error::request_id, T::request_id),
        );
        result.map_err(|error| {
            span::record_failure(&span, &error);
            let throttled = self.watch().filter(|_| error.kind() == ErrorKind::Throttled);
            throttled.iter().for_each(|watch| watch.note_throttling(None));
            error.in_operation(operation, self.name())
        })
    }
}

/// Cancels `work` at the limit. `Duration::MAX` is no limit.
pub(crate) async fn time_limited<T>(
    limit: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let timed_out =
        |_| Error::new(ErrorKind::Timeout, format!("the time limit of {limit:?} passed"));
    tokio::time::timeout(limit, Box::pin(work)).await.map_err(timed_out)?
}
