//! One attempt through the user's SDK client, with its typed input and output.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_schema::serde::SerializableStruct;
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::attempt::{CHECKSUM, Lost, Reply};
use super::witness::Witness;
use super::{Call, Effect, sdk_error, typed, within};
use crate::error::{Error, ErrorKind};
use crate::wire::Operation;

pub(super) type Sending = for<'a> fn(
    &'a aws_sdk_dynamodb::Client,
    &'a Call<'a>,
    Option<Instant>,
) -> BoxFuture<'a, Result<Reply, Lost>>;

pub(super) const SEND: Sending = |sdk, call, until| Box::pin(send(sdk, call, until));

async fn send(
    sdk: &aws_sdk_dynamodb::Client,
    call: &Call<'_>,
    until: Option<Instant>,
) -> Result<Reply, Lost> {
    let witness = Witness::default();
    let invalid =
        |error| Lost::unsent(Error::request("the SDK refused the request").with_source(error));
    // Each list has every member that our requests can have.
    macro_rules! operations {
        ($($operation:ident $method:ident $input:ident: $($field:ident $set:ident),*;)*) => {
            match call.operation {$(
                Operation::$operation => {
                    let input = typed::parse(&call.body, operation::$method::$input::deserialize).map_err(invalid)?;
                    let request = sdk.$method().set_return_consumed_capacity(input.return_consumed_capacity)$(.$set(input.$field))*;
                    let result = within(until, Box::pin(request.customize().config_override(witness.config()).send())).await;
                    let Some(result) = result else {
                        return Err(Lost { is_confirmed: witness.was_confirmed(), ..Lost::timed_out(witness.was_sent()) });
                    };
                    judge(call, &witness, result)
                }
            )*}
        };
    }
    operations! {
        GetItem get_item GetItemInput:
            table_name set_table_name, key set_key, consistent_read set_consistent_read,
            projection_expression set_projection_expression, expression_attribute_names set_expression_attribute_names;
        PutItem put_item PutItemInput:
            table_name set_table_name, item set_item, condition_expression set_condition_expression,
            expression_attribute_names set_expression_attribute_names, expression_attribute_values set_expression_attribute_values,
            return_values set_return_values, return_values_on_condition_check_failure set_return_values_on_condition_check_failure;
        UpdateItem update_item UpdateItemInput:
            table_name set_table_name, key set_key, update_expression set_update_expression, condition_expression set_condition_expression,
            expression_attribute_names set_expression_attribute_names, expression_attribute_values set_expression_attribute_values,
            return_values set_return_values, return_values_on_condition_check_failure set_return_values_on_condition_check_failure;
        DeleteItem delete_item DeleteItemInput:
            table_name set_table_name, key set_key, condition_expression set_condition_expression,
            expression_attribute_names set_expression_attribute_names, expression_attribute_values set_expression_attribute_values,
            return_values set_return_values, return_values_on_condition_check_failure set_return_values_on_condition_check_failure;
        Query query QueryInput:
            table_name set_table_name, index_name set_index_name, key_condition_expression set_key_condition_expression,
            filter_expression set_filter_expression, projection_expression set_projection_expression,
            expression_attribute_names set_expression_attribute_names, expression_attribute_values set_expression_attribute_values,
            consistent_read set_consistent_read, scan_index_forward set_scan_index_forward,
            limit set_limit, exclusive_start_key set_exclusive_start_key;
        Scan scan ScanInput:
            table_name set_table_name, index_name set_index_name, segment set_segment, total_segments set_total_segments,
            filter_expression set_filter_expression, projection_expression set_projection_expression,
            expression_attribute_names set_expression_attribute_names, expression_attribute_values set_expression_attribute_values,
            consistent_read set_consistent_read, limit set_limit, exclusive_start_key set_exclusive_start_key;
        SearchVectors search_vectors SearchVectorsInput:
            table_name set_table_name, index_name set_index_name, search_vector set_search_vector, top_k set_top_k,
            search_condition_expression set_search_condition_expression, projection_expression set_projection_expression,
            expression_attribute_names set_expression_attribute_names, expression_attribute_values set_expression_attribute_values;
        BatchGetItem batch_get_item BatchGetItemInput: request_items set_request_items;
        BatchWriteItem batch_write_item BatchWriteItemInput: request_items set_request_items;
        TransactGetItems transact_get_items TransactGetItemsInput: transact_items set_transact_items;
        TransactWriteItems transact_write_items TransactWriteItemsInput:
            transact_items set_transact_items, client_request_token set_client_request_token;
    }
}

/// The reply is what the client made of it, interceptors and mocks included. But whether a write may
/// have landed is for the wire to say.
fn judge<
    T: SerializableStruct,
    E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
>(
    call: &Call<'_>,
    witness: &Witness,
    result: Result<T, SdkError<E>>,
) -> Result<Reply, Lost> {
    let (raw, is_write) = (witness.take_reply(), call.effect != Effect::Read);
    let raw = match raw {
        Some(raw)
            if !raw.matches_checksum() || is_write && (raw.status >= 500 || raw.status == 408) =>
        {
            return Ok(raw);
        }
        raw => raw,
    };
    let was_applied = is_write && raw.as_ref().is_some_and(|raw| raw.status == 200);
    let restated = |status, body: Vec<u8>| {
        let mut headers = raw.as_ref().map_or_else(Headers::new, |raw| raw.headers.clone());
        headers.remove(CHECKSUM);
        Reply { status, headers, body: body.into() }
    };
    let lost = match result {
        Ok(_) if is_write && raw.is_none() && witness.was_sent() => Lost::midway(Error::new(
            ErrorKind::Unavailable,
            "no reply came, whatever an interceptor says",
        )),
        // The SDK takes an empty body for an empty output.
        Ok(_) if raw.as_ref().is_some_and(|raw| raw.status == 200 && raw.body.is_empty()) => {
            return Ok(restated(200, Vec::new()));
        }
        Ok(output) => match typed::to_json(&output) {
            Ok(body) => return Ok(restated(200, body)),
            Err(error) => Lost::in_body(error.into()),
        },
        Err(SdkError::ServiceError(error)) => match (typed::refusal(error.err()), raw.as_ref()) {
            (Some((code, body)), _) if !was_applied => {
                let mut reply = restated(raw.as_ref().map_or(400, |raw| raw.status.max(400)), body);
                reply
                    .headers
                    .try_insert("x-amzn-errortype", code)
                    .map_err(|error| Lost::in_body(error.into()))?;
                return Ok(reply);
            }
            (None, Some(raw)) if !witness.was_parsed() => {
                return Ok(restated(raw.status, raw.body.to_vec()));
            }
            _ => {
                let text = "an interceptor turned a success into an error";
                let error = Error::new(ErrorKind::Service, text).with_source(error.into_err());
                Lost { is_transient: false, ..Lost::midway(error) }
            }
        },
        Err(SdkError::TimeoutError(_)) => Lost::timed_out(witness.was_sent()),
        Err(error) => match raw {
            Some(raw) if !witness.was_parsed() => return Ok(raw),
            _ => lost(error, witness.was_sent()),
        },
    };
    Err(Lost { is_confirmed: witness.was_confirmed(), ..lost })
}

fn lost<E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static>(
    error: SdkError<E>,
    was_sent: bool,
) -> Lost {
    match error {
        _ if !was_sent => Lost::unsent(sdk_error(error)),
        SdkError::DispatchFailure(_) | SdkError::ResponseError(_) => match error.into_source() {
            Ok(source) => {
                source.downcast().map_or_else(Lost::in_body, |error| Lost::in_connector(*error))
            }
            Err(error) => Lost::midway(sdk_error(error)),
        },
        _ => Lost::midway(sdk_error(error)),
    }
}
