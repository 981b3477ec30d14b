// Inferred from all 5 items.
// It needs these crates, and dynasharp's features for them: jiff, uuid.

use std::collections::BTreeSet;

use dynasharp::{AttributeValue, DynamoEntity, DynamoEntitySet, DynamoValue, Number};
use jiff::Timestamp;
use jiff::civil::Date;
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq, DynamoEntitySet)]
pub enum Entities {
    Profile(Profile),
    Loan(Loan),
}

#[derive(Clone, Debug, PartialEq, DynamoEntity)]
#[dynamo(rename_all = "camelCase")]
#[dynamo(partition_key = "MEMBER#{member_name}", sort_key = "PROFILE")]
pub struct Profile {
    pub member_name: String,
    pub address: Address,
    pub email: String,
    #[dynamo(time_format = "%Y-%m-%dT%H:%M:%S%.3fZ")]
    pub joined_at: Timestamp,
    pub topics: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, DynamoEntity)]
#[dynamo(rename_all = "camelCase")]
#[dynamo(partition_key = "MEMBER#{member_name}", sort_key = "LOAN#{number:4}")]
#[dynamo(global_index(
    by_due,
    name = "gsi1",
    partition_key = "DUE#{due}",
    partition_key_attribute = "gsi1pk",
    sort_key = "MEMBER#{member_name}",
    sort_key_attribute = "gsi1sk"
))]
pub struct Loan {
    pub member_name: String,
    pub number: u64,
    pub book_id: Uuid,
    pub due: Option<Date>,
    pub fee: Number,
    // Stored as N or S.
    pub remark: Option<AttributeValue>,
}

#[derive(Clone, Debug, PartialEq, DynamoValue)]
#[dynamo(rename_all = "camelCase")]
pub struct Address {
    pub city: String,
    pub zip_code: String,
}
