//! `from_sdk` beside the interceptors of the user's client.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::config::interceptors::{
    BeforeDeserializationInterceptorContextMut, BeforeSerializationInterceptorContextMut,
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextMut,
    FinalizerInterceptorContextRef,
};
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{Builder, ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_dynamodb::error::BoxError;
use aws_sdk_dynamodb::operation::get_item::{GetItemError, GetItemOutput};
use aws_sdk_dynamodb::operation::put_item::{PutItemError, PutItemInput};
use aws_sdk_dynamodb::operation::update_item::UpdateItemOutput;
use aws_sdk_dynamodb::types::error::ConditionalCheckFailedException;
use aws_smithy_mocks::{MockResponseInterceptor, create_mock_http_client, mock};
use aws_smithy_runtime_api::client::interceptors::context::{Error, Output};
use aws_smithy_runtime_api::client::orchestrator::OrchestratorError;
use dynasharp::prelude::*;
use dynasharp::testing::{Fault, Faults};

use crate::support::shop::{Customer, Product, customer};
use crate::support::{canonical, fails, text};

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
    let parse = |body: &[u8]| serde_json::from_slice::<serde_json::Value>(body).unwrap();
    let expected = parse(put.to_request_json().unwrap().as_bytes());
    faults.script([Fault::reply("{}")]);
    put.send().await.unwrap();
    let body = seen.0.lock().unwrap().clone();
    assert_eq!(parse(&body), expected);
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

#[derive(Debug)]
struct MasksAndRenames;

impl Intercept for MasksAndRenames {
    fn name(&self) -> &'static str {
        "masks and renames"
    }

    fn modify_before_serialization(
        &self,
        context: &mut BeforeSerializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let put = context.input_mut().downcast_mut::<PutItemInput>().unwrap();
        put.table_name = Some("Tenant".into());
        put.item.as_mut().unwrap().insert("email".into(), text("***"));
        Ok(())
    }
}

#[tokio::test]
async fn a_typed_interceptor_takes_effect() {
    let (table, faults) = intercepted(MasksAndRenames);
    faults.script([Fault::reply("{}")]);
    table.put(&customer("a")).send().await.unwrap();
    let sent = faults.take_requests()[0].json();
    assert_eq!([&sent["TableName"], &sent["Item"]["email"]["S"]], ["Tenant", "***"]);
}

#[tokio::test]
async fn the_sdks_mocks_take_effect() {
    let found = mock!(aws_sdk_dynamodb::Client::get_item)
        .match_requests(|get| get.key().is_some_and(|key| key["pk"] == text("CUSTOMER#a")))
        .then_output(|| GetItemOutput::builder().set_item(customer("a").to_item().ok()).build());
    let refused = mock!(aws_sdk_dynamodb::Client::put_item).then_error(|| {
        PutItemError::ConditionalCheckFailedException(
            ConditionalCheckFailedException::builder().build(),
        )
    });
    let updated = mock!(aws_sdk_dynamodb::Client::update_item)
        .then_output(|| UpdateItemOutput::builder().build());
    let mocks =
        MockResponseInterceptor::new().with_rule(&found).with_rule(&refused).with_rule(&updated);
    let config = Builder::from(&Faults::new().offline())
        .http_client(create_mock_http_client())
        .interceptor(mocks);
    let table = Client::from_sdk(aws_sdk_dynamodb::Client::from_conf(config.build())).table("Shop");
    assert_eq!(table.get(Customer::key("a")).send().await.unwrap(), Some(customer("a")));
    fails(table.create(&customer("a")).send().await, ErrorKind::AlreadyExists, &[]);
    table.update(Product::key("tea")).add(Product::STOCK, 1).send().await.unwrap();
}

/// Puts another reply in the place of the first, and refuses the second.
#[derive(Debug, Default)]
struct Censors(AtomicU32);

impl Intercept for Censors {
    fn name(&self) -> &'static str {
        "censors"
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        *context.response_mut().body_mut() = "{}".into();
        Ok(())
    }

    fn modify_before_completion(
        &self,
        context: &mut FinalizerInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if self.0.fetch_add(1, Ordering::Relaxed) > 0 {
            let denial = Error::erase(GetItemError::unhandled("denied"));
            *context.output_or_error_mut().unwrap() = Err(OrchestratorError::operation(denial));
        }
        Ok(())
    }
}

#[tokio::test]
async fn an_interceptor_can_change_or_refuse_a_reply() {
    let (table, faults) = intercepted(Censors::default());
    let found =
        Fault::reply(format!(r#"{{"Item": {}}}"#, canonical(&customer("a").to_item().unwrap())));
    faults.script([found.clone(), found]);
    assert_eq!(table.get(Customer::key("a")).send().await.unwrap(), None);
    fails(table.get(Customer::key("a")).send().await, ErrorKind::Service, &["interceptor"]);
}
