//! Sends our bytes through the user's SDK client, and takes the reply's bytes back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_dynamodb::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeDeserializationInterceptorContextMut,
    BeforeSerializationInterceptorContextMut, BeforeTransmitInterceptorContextRef,
};
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{
    Builder, ConfigBag, Intercept, RuntimeComponents, SharedInterceptor,
};
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{Delete, Get, KeysAndAttributes, TransactGetItem, TransactWriteItem};
use aws_smithy_runtime_api::client::interceptors::context::{Input, Output, OutputOrError};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::ser_de::{
    DeserializeResponse, SerializeRequest, SharedRequestSerializer, SharedResponseDeserializer,
};
use aws_smithy_schema::protocol::SharedClientProtocol;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{self, HeaderValue};
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::Instant;

use super::attempt::{CONTENT_TYPE, Lost, MAX_REPLY, Operation, Reply, TARGET, not_json};
use super::{Call, sdk_error, within};
use crate::debug::opaque_debug;
use crate::error::{BoxError, Error};
use crate::value::Attributes;

const PROTOCOL: &str = "aws.protocols#awsJson1_0";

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
    let swap = Swap(Arc::new(Exchange {
        operation,
        body: body.clone(),
        sent: AtomicBool::new(false),
        reply: Mutex::new(None),
    }));
    let was_sent = || swap.0.sent.load(Ordering::Relaxed);
    let with_swap = || {
        let mut config = Builder::new();
        config.push_interceptor(SharedInterceptor::permanent(swap.clone()));
        config
    };
    macro_rules! send {
        ($request:expr) => {
            within(until, Box::pin($request.customize().config_override(with_swap()).send()))
                .await
                .ok_or_else(|| Lost::timed_out(was_sent()))?
                .err()
                .map(|error| lost(error, was_sent()))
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

fn empty_output(operation: Operation) -> Output {
    use aws_sdk_dynamodb::operation as sdk;
    macro_rules! outputs {
        ($($operation:ident: $module:ident::$output:ident,)*) => {
            match operation {
                $(Operation::$operation => Output::erase(sdk::$module::$output::builder().build()),)*
            }
        };
    }
    outputs! {
        GetItem: get_item::GetItemOutput,
        PutItem: put_item::PutItemOutput,
        UpdateItem: update_item::UpdateItemOutput,
        DeleteItem: delete_item::DeleteItemOutput,
        Query: query::QueryOutput,
        Scan: scan::ScanOutput,
        BatchGetItem: batch_get_item::BatchGetItemOutput,
        BatchWriteItem: batch_write_item::BatchWriteItemOutput,
        TransactGetItems: transact_get_items::TransactGetItemsOutput,
        TransactWriteItems: transact_write_items::TransactWriteItemsOutput,
    }
}

struct Exchange {
    operation: Operation,
    body: Bytes,
    /// Set once the request is about to leave.
    sent: AtomicBool,
    reply: Mutex<Option<Reply>>,
}

/// Takes the place of the SDK's serializer and, for a success, of its deserializer.
#[derive(Clone)]
struct Swap(Arc<Exchange>);

opaque_debug!([] Swap;);

impl SerializeRequest for Swap {
    fn serialize_input(&self, _: Input, config: &mut ConfigBag) -> Result<HttpRequest, BoxError> {
        let protocol = config.load::<SharedClientProtocol>();
        if protocol.is_none_or(|protocol| protocol.protocol_id().as_str() != PROTOCOL) {
            return Err(not_json().into());
        }
        let Exchange { operation, body, .. } = &*self.0;
        let mut request = HttpRequest::new(SdkBody::from(body.clone()));
        request.set_method("POST")?;
        let headers = request.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
        headers.insert(header::CONTENT_LENGTH, HeaderValue::from(body.len()));
        headers.insert(TARGET, HeaderValue::from_static(operation.target()));
        Ok(request)
    }
}

impl DeserializeResponse for Swap {
    fn deserialize_nonstreaming_with_config(
        &self,
        _: &HttpResponse,
        _: &ConfigBag,
    ) -> OutputOrError {
        Ok(empty_output(self.0.operation))
    }
}

impl Intercept for Swap {
    fn name(&self) -> &'static str {
        "dynasharp body"
    }

    fn modify_before_serialization(
        &self,
        _: &mut BeforeSerializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        config.interceptor_state().store_put(SharedRequestSerializer::new(self.clone()));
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
            config.interceptor_state().store_put(SharedResponseDeserializer::new(self.clone()));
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
            loaded_bytes(response.body()).map(|body| Reply {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body,
            });
        Ok(())
    }
}

/// A body that the SDK has read to its end, shared and not copied.
fn loaded_bytes(body: &SdkBody) -> Option<Bytes> {
    let frame = body.try_clone()?.frame().now_or_never()?.transpose().ok()?;
    Some(frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default())
}
