//! `from_sdk` beside the interceptors of the user's client.

use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::config::interceptors::{
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextMut,
    FinalizerInterceptorContextRef,
};
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{Builder, ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_dynamodb::error::BoxError;
use aws_sdk_dynamodb::operation::update_item::UpdateItemOutput;
use aws_smithy_runtime_api::client::interceptors::context::Output;
use dynasharp::prelude::*;
use dynasharp::testing::{Fault, Faults};

use crate::support::fails;
use crate::support::shop::{Product, customer};

fn intercepted(interceptor: impl Intercept + 'static) -> (Table, Faults) {
    let faults = Faults::new();
    let config = Builder::from(&faults.offline()).interceptor(interceptor).build();
    (Client::from_sdk(aws_sdk_dynamodb::Client::from_conf(config)).table("Shop"), faults)
}

#[derive(Clone, Debug, Default)]
struct KeepsTheBody(Arc<Mutex<Vec<u8>>>);

impl Intercept for KeepsTheBody {
    fn name(&self) -> &'static str {
        "keeps the body"
    }

    fn read_after_serialization(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        *self.0.lock().unwrap() = context.request().body().bytes().unwrap().to_vec();
        Ok(())
    }
}

#[tokio::test]
async fn an_interceptor_sees_the_real_body_from_the_start() {
    let seen = KeepsTheBody::default();
    let (table, faults) = intercepted(seen.clone());
    let put = table.put(&customer("a"));
    let body = put.to_request_json().unwrap().into_bytes();
    faults.script([Fault::reply("{}")]);
    put.send().await.unwrap();
    assert_eq!(*seen.0.lock().unwrap(), body);
    assert_eq!(faults.take_requests()[0].headers["content-length"], body.len().to_string());
}

#[derive(Debug)]
struct RetriesAndHidesFailure;

impl Intercept for RetriesAndHidesFailure {
    fn name(&self) -> &'static str {
        "retries and hides failure"
    }

    fn read_after_attempt(
        &self,
        _: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        config.interceptor_state().store_put(RetryConfig::standard());
        Ok(())
    }

    fn modify_before_completion(
        &self,
        context: &mut FinalizerInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        *context.output_or_error_mut().unwrap() =
            Ok(Output::erase(UpdateItemOutput::builder().build()));
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn no_interceptor_can_resend_a_write_or_hide_that_it_may_have_landed() {
    for fault in [Fault::ServerErrorBefore, Fault::DropBefore] {
        let (table, faults) = intercepted(RetriesAndHidesFailure);
        faults.script([fault, Fault::reply("{}")]);
        let add = table.update(Product::key("tea")).add(Product::STOCK, 1);
        fails(add.send().await, ErrorKind::OutcomeUnknown, &[]);
        assert_eq!(faults.take_requests().len(), 1);
    }
}
