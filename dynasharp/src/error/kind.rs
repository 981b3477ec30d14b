//! The kinds of error.

/// What went wrong, in the terms a caller acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// DynamoDB cannot hold a value or a key. Nothing was sent.
    InvalidValue,
    /// The command is not valid, by our checks or by the service's.
    InvalidRequest,
    /// A stored item does not fit its Rust type.
    Decode,
    /// A write was applied, but the item that it returned is damaged or does not fit its Rust type.
    DecodeAfterWrite,
    /// `create` found an item.
    AlreadyExists,
    /// The item is absent or expired.
    NotFound,
    /// The stored version is not the expected one.
    VersionConflict,
    /// The caller's condition, or a `given` value, does not hold.
    ConditionFailed,
    /// Another item has a value that must be unique: see [`Error::constraint`](crate::Error::constraint).
    NotUnique,
    /// A `validate` function refused the value, or the write would change an `immutable` field.
    /// [`Error::path`](crate::Error::path) names the field, and the function's error is the source.
    Invalid,
    /// The lease that a transaction checks has been granted to someone else since.
    LeaseLost,
    /// The key belongs to an item of another entity.
    WrongEntity,
    /// Arithmetic would leave the field's range. Nothing was stored.
    OutOfRange,
    /// A nested path leads through `None`, or past the end of a list.
    MissingParent,
    /// The update needs stored values, and `no_reads` forbids reading them.
    ReadRequired,
    /// Other writers won every attempt. Nothing was stored.
    Contended,
    /// A write may or may not have been applied.
    OutcomeUnknown,
    /// An earlier request with the transaction's token may have been applied in the last ten minutes.
    /// This one differs from it, perhaps only by the time in a stamp, and was not applied.
    TokenReused,
    /// DynamoDB throttled every attempt. Nothing was stored.
    Throttled,
    /// A time limit passed. An item write that ends so was not applied.
    Timeout,
    /// The service could not be reached, failed, or sent a damaged reply. No item was written.
    Unavailable,
    /// The service refused the credentials or the action.
    AccessDenied,
    /// The client has no usable region, endpoint, credentials or engine.
    Configuration,
    /// The service refused the request for another reason: see [`Error::code`](crate::Error::code).
    Service,
    /// A cursor or checkpoint is damaged, oversize, or belongs to another read.
    InvalidCursor,
    /// The table does not exist.
    TableNotFound,
    /// The table exists already, or is being changed.
    ResourceInUse,
    /// The table or one of its declared indexes did not become active.
    TableNotActive,
    /// The table's key is not the one the entities declare.
    KeyMismatch,
    /// The table differs from the code: see [`Error::drift`](crate::Error::drift).
    Drift,
    /// Two entities cannot share a table.
    SchemaConflict,
    /// Stream records were trimmed before they were read.
    StreamTrimmed,
}

impl ErrorKind {
    /// Whether it is an answer about the stored items, which other items could have changed.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::AlreadyExists
                | Self::NotFound
                | Self::VersionConflict
                | Self::ConditionFailed
                | Self::NotUnique
                | Self::Invalid
                | Self::LeaseLost
                | Self::WrongEntity
                | Self::OutOfRange
                | Self::MissingParent
        )
    }
}
