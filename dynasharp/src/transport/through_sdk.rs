//! Sends our bytes through the user's SDK client, and takes the reply's bytes back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_dynamodb::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeDeserializationInterceptorContextMut,
    BeforeTransmitInterceptorContextMut, BeforeTransmitInterceptorContextRef,
};
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{Delete, Get, KeysAndAttributes, TransactGetItem, TransactWriteItem};
use aws_smithy_runtime_api::client::interceptors::context::{Output, OutputOrError};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::ser_de::{DeserializeResponse, SharedResponseDeserializer};
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Body;

use super::attempt::{CONTENT_TYPE, Lost, MAX_REPLY, Operation, Reply, not_json};
use super::{Call, sdk_error};
use crate::debug::opaque_debug;
use crate::error::{BoxError, Error};
use crate::value::Attributes;

pub(super) type Sending = for<'a> fn(
    &'a aws_sdk_dynamodb::Client,
    &'a Call<'a>,
    Arc<AtomicBool>,
) -> BoxFuture<'a, Result<Reply, Lost>>;

pub(super) const SEND: Sending =
    |sdk, call, sent| Box::pin(send(sdk, call.operation, call.table, call.body.clone(), sent));

/// `sent` is set once the request is about to leave.
async fn send(
    sdk: &aws_sdk_dynamodb::Client,
    operation: Operation,
    table: &str,
    body: Bytes,
    sent: Arc<AtomicBool>,
) -> Result<Reply, Lost> {
    let swap = Swap(Arc::new(Exchange {
        body,
        sent,
        empty_output: empty_output(operation),
        reply: Mutex::new(None),
    }));
    macro_rules! send {
        ($request:expr) => {
            Box::pin($request.customize().interceptor(swap.clone()).send())
                .await
                .err()
                .map(|error| lost(error, swap.0.sent.load(Ordering::Relaxed)))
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
    let reply = swap.0.reply.lock().unwrap_or_else(PoisonError::into_inner).take();
    reply.ok_or_else(|| {
        failure.unwrap_or_else(|| {
            Lost::unsent(Error::request(
                "a typed interceptor or mock answered; mock at the HTTP level",
            ))
        })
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

fn empty_output(operation: Operation) -> fn() -> Output {
    use aws_sdk_dynamodb::operation as sdk;
    match operation {
        Operation::GetItem => || Output::erase(sdk::get_item::GetItemOutput::builder().build()),
        Operation::PutItem => || Output::erase(sdk::put_item::PutItemOutput::builder().build()),
        Operation::UpdateItem => {
            || Output::erase(sdk::update_item::UpdateItemOutput::builder().build())
        }
        Operation::DeleteItem => {
            || Output::erase(sdk::delete_item::DeleteItemOutput::builder().build())
        }
        Operation::Query => || Output::erase(sdk::query::QueryOutput::builder().build()),
        Operation::Scan => || Output::erase(sdk::scan::ScanOutput::builder().build()),
        Operation::BatchGetItem => {
            || Output::erase(sdk::batch_get_item::BatchGetItemOutput::builder().build())
        }
        Operation::BatchWriteItem => {
            || Output::erase(sdk::batch_write_item::BatchWriteItemOutput::builder().build())
        }
        Operation::TransactGetItems => {
            || Output::erase(sdk::transact_get_items::TransactGetItemsOutput::builder().build())
        }
        Operation::TransactWriteItems => {
            || Output::erase(sdk::transact_write_items::TransactWriteItemsOutput::builder().build())
        }
    }
}

struct Exchange {
    body: Bytes,
    sent: Arc<AtomicBool>,
    empty_output: fn() -> Output,
    reply: Mutex<Option<Reply>>,
}

#[derive(Clone)]
struct Swap(Arc<Exchange>);

opaque_debug!([] Swap;);

impl Intercept for Swap {
    fn name(&self) -> &'static str {
        "dynasharp body"
    }

    fn modify_before_retry_loop(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let request = context.request_mut();
        if request.headers().get("content-type") != Some(CONTENT_TYPE) {
            return Err(not_json().into());
        }
        request.headers_mut().insert("content-length", self.0.body.len().to_string());
        *request.body_mut() = SdkBody::from(self.0.body.clone());
        // The SDK would resend a write that may have landed.
        config.interceptor_state().store_put(RetryConfig::disabled());
        Ok(())
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.0.sent.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        // The SDK must still read errors, to drop expired credentials.
        if context.response().status().is_success() {
            config
                .interceptor_state()
                .store_put(SharedResponseDeserializer::new(Unread(self.0.empty_output)));
        }
        let body = context.response_mut().body_mut();
        match Body::size_hint(body).exact() {
            Some(len) if len <= MAX_REPLY as u64 => {}
            // With no room at all, an announced excess fails at its first byte.
            announced => {
                let room = if announced.is_some() { 0 } else { MAX_REPLY };
                let unlimited = std::mem::replace(body, SdkBody::taken());
                *body = SdkBody::from_body_1_x(http_body_util::Limited::new(unlimited, room));
            }
        }
        Ok(())
    }
    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let response = context.response();
        *self.0.reply.lock().unwrap_or_else(PoisonError::into_inner) =
            response.body().bytes().map(|body| Reply {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: Bytes::copy_from_slice(body),
            });
        Ok(())
    }
}

/// Spares the SDK from parsing a reply that we parse ourselves.
#[derive(Debug)]
struct Unread(fn() -> Output);

impl DeserializeResponse for Unread {
    fn deserialize_nonstreaming_with_config(
        &self,
        _: &HttpResponse,
        _: &ConfigBag,
    ) -> OutputOrError {
        Ok(self.0())
    }
}
