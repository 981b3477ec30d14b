//! Users with every kind of declared rule.

use dynasharp::prelude::*;
use jiff::Timestamp;

use super::TestTable;

#[derive(Debug, PartialEq)]
pub struct NoAtSign(pub String);

impl std::fmt::Display for NoAtSign {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} has no @", self.0)
    }
}

impl std::error::Error for NoAtSign {}

fn is_email(text: &str) -> Result<(), NoAtSign> {
    if text.contains('@') { Ok(()) } else { Err(NoAtSign(text.to_owned())) }
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "USER#{id}", sort_key = "USER")]
#[dynamo(unique(by_email, key = "EMAIL#{email:fold}"))]
#[dynamo(unique(by_handle, key = "HANDLE#{org}#{handle}"))]
pub struct User {
    pub id: u32,
    #[dynamo(immutable)]
    pub org: String,
    #[dynamo(validate = is_email)]
    pub email: String,
    pub handle: Option<String>,
    #[dynamo(default)]
    pub credit: u32,
    #[dynamo(ttl)]
    pub until: Option<Timestamp>,
    #[dynamo(version)]
    pub version: u64,
}

/// Shares the users' addresses, and has no version.
#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "ROBOT#{name}", sort_key = "ROBOT")]
#[dynamo(unique(by_address, key = "EMAIL#{address:fold}"))]
pub struct Robot {
    pub name: String,
    pub address: String,
}

#[derive(Debug, Clone, PartialEq, DynamoEntitySet)]
pub enum Member {
    User(User),
    Robot(Robot),
}

pub fn user(id: u32, email: &str) -> User {
    let (org, email) = ("acme".into(), email.into());
    User { id, org, email, handle: None, credit: 0, until: None, version: 0 }
}

/// Users 1 and 2, with `a@x` and `b@x`, and an empty log.
pub async fn two_users() -> TestTable {
    let table = TestTable::of::<Member>().await;
    for (id, email) in [(1, "a@x"), (2, "b@x")] {
        table.beside.create(&User { credit: 10, ..user(id, email) }).send().await.unwrap();
    }
    table
}

pub async fn load(table: &TestTable, id: u32) -> User {
    table.beside.get(User::key(id)).consistent().send().await.unwrap().unwrap()
}

pub async fn owner(table: &TestTable, email: &str) -> Option<u32> {
    let found = table.beside.get(User::by_email(email)).consistent().send().await;
    found.unwrap().map(|user| user.id)
}

/// The values that have a claim, in order.
pub async fn claims(table: &TestTable) -> Vec<String> {
    let value = |item: &dynasharp::Attributes| {
        Some(item["pk"].as_s().ok()?.strip_prefix("$dynasharp#claim##")?.to_owned())
    };
    let mut values: Vec<_> = table.stored().await.iter().filter_map(value).collect();
    values.sort();
    values
}
