//! Watches one call of the SDK's: keeps it to one attempt, and notes what really went over the wire.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_dynamodb::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeDeserializationInterceptorContextMut,
    BeforeDeserializationInterceptorContextRef, BeforeTransmitInterceptorContextMut,
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef,
};
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{
    Builder, ConfigBag, Intercept, RuntimeComponents, SharedInterceptor,
};
use aws_smithy_types::body::SdkBody;
use http_body::Body;

use super::attempt::{CHECKSUM, MAX_REPLY, Reply, check_protocol, confirms};
use crate::debug::opaque_debug;
use crate::error::BoxError;

#[derive(Default)]
struct Exchange {
    /// Set once the request is about to leave.
    sent: AtomicBool,
    confirmed: AtomicBool,
    parsed: AtomicBool,
    streamed: AtomicBool,
    /// Whether the body matched its checksum on arrival, or an interceptor has replaced it.
    vouched: AtomicBool,
    reply: Mutex<Option<Reply>>,
}

#[derive(Clone, Default)]
pub(super) struct Witness(Arc<Exchange>);

opaque_debug!([] Witness;);

impl Witness {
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

    /// Whether the SDK read the reply as a success.
    pub(super) fn was_parsed(&self) -> bool {
        self.0.parsed.load(Ordering::Relaxed)
    }

    pub(super) fn take_reply(&self) -> Option<Reply> {
        let mut reply = self.0.reply.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        if self.0.vouched.load(Ordering::Relaxed) {
            reply.headers.remove(CHECKSUM);
        }
        Some(reply)
    }
}

impl Intercept for Witness {
    fn name(&self) -> &'static str {
        "dynasharp witness"
    }

    /// No sooner, since the SDK makes its process-wide retry quota from the first setting it sees.
    fn modify_before_retry_loop(
        &self,
        _: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        check_protocol(config)?;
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

    /// Before the client's interceptors can change the body.
    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let arrived = Reply::copied(context.response());
        self.0.streamed.store(arrived.is_none(), Ordering::Relaxed);
        self.0
            .vouched
            .store(arrived.is_some_and(|reply| reply.matches_checksum()), Ordering::Relaxed);
        Ok(())
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let response = context.response();
        self.0
            .confirmed
            .store(confirms(response.status().as_u16(), response.headers()), Ordering::Relaxed);
        let is_replaced =
            self.0.streamed.load(Ordering::Relaxed) && response.body().bytes().is_some();
        self.0.vouched.fetch_or(is_replaced, Ordering::Relaxed);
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
        self.0.parsed.store(context.output_or_error().is_ok(), Ordering::Relaxed);
        *self.0.reply.lock().unwrap_or_else(PoisonError::into_inner) =
            Reply::copied(context.response());
        Ok(())
    }
}

/// The SDK would resend a write that may have landed.
fn forbid_resending(config: &mut ConfigBag) -> Result<(), BoxError> {
    let once = config
        .load::<RetryConfig>()
        .map_or_else(RetryConfig::disabled, |own| own.clone().with_max_attempts(1));
    config.interceptor_state().store_put(once);
    Ok(())
}
