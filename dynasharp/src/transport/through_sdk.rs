//! One attempt through the user's SDK client.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{Delete, Get, KeysAndAttributes, TransactGetItem, TransactWriteItem};
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::attempt::{Lost, Reply};
use super::swap::Swap;
use super::{Call, sdk_error, within};
use crate::error::Error;
use crate::value::Attributes;
use crate::wire::Operation;

pub(super) type Sending = for<'a> fn(
    &'a aws_sdk_dynamodb::Client,
    &'a Call<'a>,
    Option<Instant>,
) -> BoxFuture<'a, Result<Reply, Lost>>;

pub(super) const SEND: Sending = |sdk, call, until| Box::pin(send(sdk, call, until));

async fn send(
    sdk: &aws_sdk_dynamodb::Client,
    &Call { operation, table, ref body, .. }: &Call<'_>,
    until: Option<Instant>,
) -> Result<Reply, Lost> {
    let swap = Swap::new(operation, body.clone());
    macro_rules! send {
        ($request:expr) => {
            within(until, Box::pin($request.customize().config_override(swap.config()).send()))
                .await
                .map_or_else(
                    || Some(Lost::timed_out(swap.was_sent())),
                    |result| result.err().map(|error| lost(error, swap.was_sent())),
                )
        };
    }
    let invalid =
        |error| Lost::unsent(Error::request("the SDK refused the request").with_source(error));
    // The SDK chooses the endpoint by the table in its input, so that much must be real.
    let failure = match operation {
        Operation::GetItem => send!(sdk.get_item().table_name(table)),
        Operation::PutItem => send!(sdk.put_item().table_name(table)),
        Operation::UpdateItem => send!(sdk.update_item().table_name(table)),
        Operation::DeleteItem => send!(sdk.delete_item().table_name(table)),
        Operation::Query => send!(sdk.query().table_name(table)),
        Operation::Scan => send!(sdk.scan().table_name(table)),
        Operation::BatchWriteItem => send!(sdk.batch_write_item().request_items(table, Vec::new())),
        Operation::BatchGetItem => {
            let keys =
                KeysAndAttributes::builder().set_keys(Some(Vec::new())).build().map_err(invalid)?;
            send!(sdk.batch_get_item().request_items(table, keys))
        }
        Operation::TransactGetItems => {
            let get = Get::builder()
                .table_name(table)
                .set_key(Some(Attributes::new()))
                .build()
                .map_err(invalid)?;
            send!(
                sdk.transact_get_items()
                    .transact_items(TransactGetItem::builder().get(get).build())
            )
        }
        Operation::TransactWriteItems => {
            let step = Delete::builder()
                .table_name(table)
                .set_key(Some(Attributes::new()))
                .build()
                .map_err(invalid)?;
            send!(
                sdk.transact_write_items()
                    .transact_items(TransactWriteItem::builder().delete(step).build())
            )
        }
    };
    swap.take_reply().ok_or_else(|| {
        let lost = failure.unwrap_or_else(|| {
            let error =
                Error::request("a typed interceptor or mock answered; mock at the HTTP level");
            Lost { may_have_arrived: swap.was_sent(), ..Lost::unsent(error) }
        });
        Lost { is_confirmed: swap.was_confirmed(), ..lost }
    })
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
