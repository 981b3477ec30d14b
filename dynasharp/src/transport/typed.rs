//! Between our JSON and the SDK's types, by the SDK's own codec.

use aws_sdk_dynamodb::error::ProvideErrorMetadata;
use aws_sdk_dynamodb::types::error as errors;
use aws_smithy_json::codec::JsonCodec;
use aws_smithy_schema::codec::Codec;
use aws_smithy_schema::serde::{
    SerdeError, SerializableStruct, ShapeDeserializer, ShapeSerializer,
};

pub(super) fn parse<T>(
    json: &[u8],
    read: fn(&mut dyn ShapeDeserializer) -> Result<T, SerdeError>,
) -> Result<T, SerdeError> {
    read(&mut JsonCodec::default().create_deserializer(json))
}

pub(super) fn to_json(shape: &dyn SerializableStruct) -> Result<Vec<u8>, SerdeError> {
    let mut serializer = JsonCodec::default().create_serializer();
    serializer.write_struct(shape.schema(), shape)?;
    Ok(serializer.finish())
}

/// An operation's error as its code and its body, if it has a code. One that a mock made has only its type.
pub(super) fn refusal(
    error: &(impl ProvideErrorMetadata + std::error::Error),
) -> Option<(String, Vec<u8>)> {
    macro_rules! modelled {
        ($($name:ident)*) => {$(
            if let Some(error) = error.source().and_then(|source| source.downcast_ref::<errors::$name>()) {
                return Some((stringify!($name).to_owned(), to_json(error).ok()?));
            }
        )*};
    }
    modelled! {
        ConditionalCheckFailedException TransactionCanceledException TransactionConflictException
        TransactionInProgressException IdempotentParameterMismatchException ReplicatedWriteConflictException
        ProvisionedThroughputExceededException ThrottlingException RequestLimitExceeded
        ItemCollectionSizeLimitExceededException ResourceNotFoundException InternalServerError
    }
    Some((
        error.code()?.to_owned(),
        crate::wire::refusal::with_message(error.message().unwrap_or_default()),
    ))
}
