//! A model of the service under tokio's paused clock, and the same work through dynasharp and through the
//! plain SDK. The `model` benchmark prints the results, and the tests hold them to bounds.

pub mod loads;
pub mod reads;
mod service;

use dynasharp::prelude::*;
pub use service::{Bill, Service, Setup};

#[derive(Debug, Clone, DynamoEntity)]
pub struct Row {
    #[dynamo(partition_key)]
    pub pk: String,
    #[dynamo(sort_key)]
    pub n: u64,
    pub passes: bool,
    pub count: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Ours,
    Sdk,
}

impl Service {
    pub fn table(&self) -> Table {
        Client::new(&self.config()).table("Rows")
    }

    fn sdk(&self) -> aws_sdk_dynamodb::Client {
        aws_sdk_dynamodb::Client::new(&self.config())
    }
}
