//! The one error type.

mod details;
mod drift;
mod kind;
mod unwritten;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use aws_sdk_dynamodb::types::{AttributeValue, ThrottlingReason};
pub(crate) use details::Details;
pub use details::SequenceNumber;
pub use drift::Drift;
pub use kind::ErrorKind;
pub use unwritten::{KeyList, Unwritten};

use crate::debug::opaque_debug;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// An error from any part of dynasharp.
///
/// Its text names the operation, table, entity and field, and never holds a stored value or a
/// key. Those are offered by accessors such as [`key`](Self::key) and [`detail`](Self::detail).
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Inner>);

#[derive(Clone, thiserror::Error)]
#[error("{}{message}", Place(self))]
struct Inner {
    kind: ErrorKind,
    message: Cow<'static, str>,
    operation: Option<&'static str>,
    table: Option<String>,
    entity: Option<&'static str>,
    path: String,
    step: Option<usize>,
    code: Option<String>,
    request_id: Option<String>,
    detail: Option<String>,
    key: Option<HashMap<String, AttributeValue>>,
    details: Details,
    throttling: Vec<ThrottlingReason>,
    #[source]
    source: Option<Source>,
}

opaque_debug!([] Inner;);

/// Not an error itself, as a bare `Arc` would be, so that callers can downcast what it holds.
#[derive(Clone)]
struct Source(Arc<dyn std::error::Error + Send + Sync>);

impl std::ops::Deref for Source {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The DynamoDB operation that failed, such as `UpdateItem`.
    pub fn operation(&self) -> Option<&str> {
        self.0.operation
    }

    /// The name or ARN of the table concerned.
    pub fn table(&self) -> Option<&str> {
        self.0.table.as_deref()
    }

    /// The name of the entity concerned.
    pub fn entity(&self) -> Option<&str> {
        self.0.entity
    }

    /// The attribute concerned, such as `lines[2].quantity`. Map keys are data, and show as `[*]`.
    pub fn path(&self) -> Option<&str> {
        self.0.path()
    }

    /// The table key of the item concerned.
    pub fn key(&self) -> Option<&HashMap<String, AttributeValue>> {
        self.0.key.as_ref()
    }

    /// The position, from 0, of the transaction step that failed.
    pub fn step(&self) -> Option<usize> {
        self.0.step
    }

    /// The service's error code, such as `ValidationException`.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// The id of the last request, for AWS support.
    pub fn request_id(&self) -> Option<&str> {
        self.0.request_id.as_deref()
    }

    /// The words of the service, a converter or serde. They may quote stored values.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    /// Which table or index was throttled and why, such as `IndexWriteKeyRangeThroughputExceeded`.
    pub fn throttling_reasons(&self) -> &[ThrottlingReason] {
        &self.0.throttling
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Arc::new(Inner {
            kind,
            message: message.into(),
            operation: None,
            table: None,
            entity: None,
            path: String::new(),
            step: None,
            code: None,
            request_id: None,
            detail: None,
            key: None,
            details: Details::None,
            throttling: Vec::new(),
            source: None,
        }))
    }

    pub(crate) fn value(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::InvalidValue, message)
    }

    pub(crate) fn decode(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::Decode, message)
    }

    pub(crate) fn request(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::InvalidRequest, message)
    }

    #[cold]
    fn edit(mut self, change: impl FnOnce(&mut Inner)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        self.edit(|inner| inner.kind = kind)
    }

    /// Puts a new kind and explanation in front of the present one.
    pub(crate) fn causing(self, kind: ErrorKind, message: &str) -> Self {
        self.edit(|inner| {
            inner.kind = kind;
            inner.message = format!("{message}: {}", inner.message).into();
        })
    }

    pub(crate) fn in_field(self, name: &str) -> Self {
        self.edit(|inner| inner.path.insert_str(0, &format!(".{name}")))
    }

    pub(crate) fn in_element(self, index: usize) -> Self {
        self.edit(|inner| inner.path.insert_str(0, &format!("[{index}]")))
    }

    pub(crate) fn without_path(self) -> Self {
        self.edit(|inner| inner.path.clear())
    }

    pub(crate) fn in_entry(self) -> Self {
        self.edit(|inner| inner.path.insert_str(0, "[*]"))
    }

    pub(crate) fn in_entity(self, name: &'static str) -> Self {
        self.edit(|inner| inner.entity = inner.entity.or(Some(name)))
    }

    pub(crate) fn in_operation(self, operation: &'static str, table: &str) -> Self {
        self.edit(|inner| {
            if inner.operation.is_none() {
                (inner.operation, inner.table) = (Some(operation), Some(table.to_owned()));
            }
        })
    }

    /// Of a transaction's tables, names the failed step's, or the only one, or none.
    pub(crate) fn among_tables<'a>(self, mut tables: impl Iterator<Item = &'a str>) -> Self {
        let table = match self.step() {
            Some(step) => tables.nth(step),
            None => tables.next().filter(|first| tables.all(|table| table == *first)),
        };
        self.edit(|inner| inner.table = table.map(str::to_owned))
    }

    pub(crate) fn in_step(self, step: impl Into<Option<usize>>) -> Self {
        self.edit(|inner| inner.step = step.into())
    }

    pub(crate) fn with_key(self, key: HashMap<String, AttributeValue>) -> Self {
        self.edit(|inner| inner.key = Some(key))
    }

    pub(crate) fn with_code(self, code: &str) -> Self {
        self.edit(|inner| inner.code = Some(code.to_owned()))
    }

    pub(crate) fn with_request_id(self, id: Option<&str>) -> Self {
        self.edit(|inner| inner.request_id = id.map(str::to_owned))
    }

    pub(crate) fn with_detail(self, detail: impl fmt::Display) -> Self {
        self.edit(|inner| inner.detail = Some(detail.to_string()))
    }

    pub(crate) fn with_source(self, source: impl Into<BoxError>) -> Self {
        self.edit(|inner| inner.source = Some(Source(Arc::from(source.into()))))
    }

    pub(crate) fn with_throttling(self, reasons: Vec<ThrottlingReason>) -> Self {
        self.edit(|inner| inner.throttling = reasons)
    }

    pub(crate) fn with(self, details: Details) -> Self {
        self.edit(|inner| inner.details = details)
    }

    pub(crate) fn into_unknown_outcome(self) -> Self {
        match self.kind() {
            ErrorKind::OutcomeUnknown => self,
            _ => self
                .causing(ErrorKind::OutcomeUnknown, "the write may or may not have been applied"),
        }
    }
}

impl Inner {
    fn path(&self) -> Option<&str> {
        Some(self.path.trim_start_matches('.')).filter(|path| !path.is_empty())
    }
}

/// Where an error happened, as the start of its text.
struct Place<'a>(&'a Inner);

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inner = self.0;
        match (inner.operation, &inner.table) {
            (Some(operation), Some(table)) => write!(f, "{operation} on table `{table}`: ")?,
            (Some(operation), None) => write!(f, "{operation}: ")?,
            (None, _) => {}
        }
        if let Some(step) = inner.step {
            write!(f, "step {step}: ")?;
        }
        match (inner.entity, inner.path()) {
            (Some(entity), Some(path)) => write!(f, "{entity}, at `{path}`: "),
            (Some(entity), None) => write!(f, "{entity}: "),
            (None, Some(path)) => write!(f, "at `{path}`: "),
            (None, None) => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)?;
        // A validator's own error may quote the value.
        let mut cause =
            std::error::Error::source(self).filter(|_| self.0.kind != ErrorKind::Invalid);
        while let Some(error) = cause {
            write!(f, ": {error}")?;
            cause = error.source();
        }
        Ok(())
    }
}
