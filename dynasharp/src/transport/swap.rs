//! Puts our body into one call of the SDK's, and takes the reply's bytes out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_dynamodb::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeDeserializationInterceptorContextMut,
    BeforeSerializationInterceptorContextMut, BeforeTransmitInterceptorContextMut,
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef,
};
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{
    Builder, ConfigBag, Intercept, RuntimeComponents, SharedInterceptor,
};
use aws_smithy_runtime_api::client::interceptors::context::{Input, Output, OutputOrError};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::ser_de::{
    DeserializeResponse, SerializeRequest, SharedRequestSerializer, SharedResponseDeserializer,
};
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{self, HeaderValue};
use http_body::Body;
use http_body_util::BodyExt;

use super::attempt::{CONTENT_TYPE, MAX_REPLY, Reply, TARGET, check_protocol, confirms};
use crate::debug::opaque_debug;
use crate::error::BoxError;
use crate::wire::Operation;

struct Exchange {
    operation: Operation,
    body: Bytes,
    /// Set once the request is about to leave.
    sent: AtomicBool,
    confirmed: AtomicBool,
    reply: Mutex<Option<Reply>>,
}

/// Takes the place of the SDK's serializer and, for a success, of its deserializer.
#[derive(Clone)]
pub(super) struct Swap(Arc<Exchange>);

opaque_debug!([] Swap;);

impl Swap {
    pub(super) fn new(operation: Operation, body: Bytes) -> Self {
        Self(Arc::new(Exchange {
            operation,
            body,
            sent: false.into(),
            confirmed: false.into(),
            reply: Mutex::new(None),
        }))
    }

    /// What one call's configuration must be overridden with.
    pub(super) fn config(&self) -> Builder {
        let mut config = Builder::new();
        config.push_interceptor(SharedInterceptor::permanent(self.clone()));
        config
    }

    pub(super) fn was_sent(&self) -> bool {
        self.0.sent.load(Ordering::Relaxed)
    }

    pub(super) fn was_confirmed(&self) -> bool {
        self.0.confirmed.load(Ordering::Relaxed)
    }

    pub(super) fn take_reply(&self) -> Option<Reply> {
        self.0.reply.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl SerializeRequest for Swap {
    fn serialize_input(&self, _: Input, config: &mut ConfigBag) -> Result<HttpRequest, BoxError> {
        check_protocol(config)?;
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
        Ok(())
    }

    /// No sooner, since the SDK makes its process-wide retry quota from the first setting it sees.
    fn modify_before_retry_loop(
        &self,
        _: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        forbid_resending(config)
    }

    /// Again, as the last word after the client's own interceptors.
    fn read_after_attempt(
        &self,
        _: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        forbid_resending(config)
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
        let response = context.response();
        self.0
            .confirmed
            .store(confirms(response.status().as_u16(), response.headers()), Ordering::Relaxed);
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

/// The SDK would resend a write that may have landed.
fn forbid_resending(config: &mut ConfigBag) -> Result<(), BoxError> {
    config.interceptor_state().store_put(RetryConfig::disabled());
    Ok(())
}

/// A body that the SDK has read to its end, shared and not copied.
fn loaded_bytes(body: &SdkBody) -> Option<Bytes> {
    let frame = body.try_clone()?.frame().now_or_never()?.transpose().ok()?;
    Some(frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default())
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
