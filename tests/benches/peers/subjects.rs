//! The contestants, each doing the same jobs in the way its own documentation shows.

use std::marker::PhantomData;

use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use aws_sdk_dynamodb::types::{
    Delete, Get, KeysAndAttributes, Put, PutRequest, TransactGetItem, TransactWriteItem, Update,
    WriteRequest,
};
use dynasharp::{AttributeValue as Value, Attributes, Table};
use futures_util::TryStreamExt;
use modyne::{EntityExt, ProjectionExt, expr, keys, model};

use crate::shapes::{Mixed, OWNER, Shape, Status};

pub const TABLE: &str = "Shop";

pub fn table_keys(owner: &str, number: u32) -> [String; 2] {
    [format!("OWNER#{owner}"), format!("ITEM#{number:010}")]
}

pub fn index_keys(owner: &str, status: Status) -> [String; 2] {
    [format!("STATUS#{}", status.as_str()), owner.to_owned()]
}

pub trait Subject {
    async fn get<S: Shape>(&self, number: u32) -> S;
    async fn put<S: Shape>(&self, item: &S);
    async fn update<S: Shape>(&self, number: u32);
    async fn query<S: Shape>(&self) -> Vec<S>;
    async fn query_mixed(&self) -> Vec<Mixed>;
    async fn batch_get<S: Shape>(&self, count: u32) -> Vec<S>;
    async fn batch_write<S: Shape>(&self, items: &[S]);
    async fn page<S: Shape>(&self, size: usize) -> Vec<S>;
    async fn stream<S: Shape>(&self) -> Vec<S>;
    async fn scan<S: Shape>(&self) -> Vec<S>;
    async fn transact_get<S: Shape>(&self, count: u32) -> Vec<S>;
    /// Reads an item, and adds one to its count if that is still the same.
    async fn modify<S: Shape>(&self, number: u32);
    /// A put, an update and a delete.
    async fn transact<S: Shape>(&self, item: &S);
}

impl Subject for Table {
    async fn get<S: Shape>(&self, number: u32) -> S {
        self.get(S::key_of(number)).send().await.unwrap().unwrap()
    }

    async fn put<S: Shape>(&self, item: &S) {
        self.put(item).send().await.unwrap();
    }

    async fn update<S: Shape>(&self, number: u32) {
        S::pay(self, number).send().await.unwrap();
    }

    async fn query<S: Shape>(&self) -> Vec<S> {
        S::query(self).all().await.unwrap()
    }

    async fn query_mixed(&self) -> Vec<Mixed> {
        <crate::shapes::Tiny as Shape>::query(self).of::<Mixed>().all().await.unwrap()
    }

    async fn batch_get<S: Shape>(&self, count: u32) -> Vec<S> {
        self.batch_get((0..count).map(S::key_of))
            .send()
            .await
            .unwrap()
            .into_iter()
            .map(Option::unwrap)
            .collect()
    }

    async fn batch_write<S: Shape>(&self, items: &[S]) {
        self.batch_write().put_all(items).send().await.unwrap();
    }

    async fn page<S: Shape>(&self, size: usize) -> Vec<S> {
        S::query(self).page(size, None).await.unwrap().items
    }

    async fn stream<S: Shape>(&self) -> Vec<S> {
        S::query(self).stream().try_collect().await.unwrap()
    }

    async fn scan<S: Shape>(&self) -> Vec<S> {
        self.scan::<S>().all().await.unwrap()
    }

    async fn transact_get<S: Shape>(&self, count: u32) -> Vec<S> {
        let gets = Vec::from_iter((0..count).map(|number| self.get(S::key_of(number))));
        self.client().transact_get(gets).send().await.unwrap().into_iter().flatten().collect()
    }

    async fn modify<S: Shape>(&self, number: u32) {
        self.modify(S::key_of(number), |item| *item.count() += 1).send().await.unwrap();
    }

    async fn transact<S: Shape>(&self, item: &S) {
        let transaction = self.client().transact_write().step(self.put(item)).step(S::pay(self, 1));
        transaction.step(self.delete(S::key_of(2))).send().await.unwrap();
    }
}

pub trait Mapping {
    fn store<S: Shape>(item: &S) -> Attributes;
    fn load<S: Shape>(item: Attributes) -> S;

    fn with_keys<S: Shape>(item: &S) -> Attributes {
        let (owner, number, status) = item.common();
        let values = table_keys(owner, number)
            .into_iter()
            .chain(index_keys(owner, status))
            .chain([S::NAME.to_owned()]);
        let mut stored = Self::store(item);
        stored.extend(
            ["PK", "SK", "GSI1PK", "GSI1SK", "entity_type"]
                .map(str::to_owned)
                .into_iter()
                .zip(values.map(Value::S)),
        );
        stored
    }
}

pub struct SerdeDynamo;

impl Mapping for SerdeDynamo {
    fn store<S: Shape>(item: &S) -> Attributes {
        serde_dynamo::to_item(item).unwrap()
    }

    fn load<S: Shape>(item: Attributes) -> S {
        serde_dynamo::from_item(item).unwrap()
    }
}

pub struct Hand;

impl Mapping for Hand {
    fn store<S: Shape>(item: &S) -> Attributes {
        let Some(Value::M(map)) = item.store() else { unreachable!() };
        map
    }

    fn load<S: Shape>(item: Attributes) -> S {
        S::load(Some(Value::M(item))).unwrap()
    }
}

fn key(number: u32) -> Attributes {
    ["PK", "SK"]
        .map(str::to_owned)
        .into_iter()
        .zip(table_keys(OWNER, number).map(Value::S))
        .collect()
}

const PAY: &str = "SET #status = :paid, GSI1PK = :index ADD #count :one";
const IS_PLACED: &str = "#status = :placed";

/// The SDK has two builders for one update.
macro_rules! pay {
    ($builder:expr, $number:expr) => {
        $builder
            .table_name(TABLE)
            .set_key(Some(key($number)))
            .update_expression(PAY)
            .condition_expression(IS_PLACED)
            .expression_attribute_names("#status", "status")
            .expression_attribute_names("#count", "count")
            .expression_attribute_values(":paid", Value::S("Paid".into()))
            .expression_attribute_values(":placed", Value::S("Placed".into()))
            .expression_attribute_values(":index", Value::S("STATUS#Paid".into()))
            .expression_attribute_values(":one", Value::N("1".into()))
    };
}

fn is_tiny(item: &Attributes) -> bool {
    item["entity_type"].as_s().unwrap() == "tiny"
}

pub struct Sdk<M>(pub aws_sdk_dynamodb::Client, pub PhantomData<M>);

impl<M> Sdk<M> {
    async fn items(&self) -> Vec<Attributes> {
        self.partition().send().await.unwrap().items.unwrap()
    }

    fn partition(&self) -> QueryFluentBuilder {
        let query = self
            .0
            .query()
            .table_name(TABLE)
            .key_condition_expression("PK = :owner AND begins_with(SK, :prefix)");
        let query = query.expression_attribute_values(":owner", Value::S(format!("OWNER#{OWNER}")));
        query.expression_attribute_values(":prefix", Value::S("ITEM#".into()))
    }
}

impl<M: Mapping> Subject for Sdk<M> {
    async fn get<S: Shape>(&self, number: u32) -> S {
        M::load(
            self.0
                .get_item()
                .table_name(TABLE)
                .set_key(Some(key(number)))
                .send()
                .await
                .unwrap()
                .item
                .unwrap(),
        )
    }

    async fn put<S: Shape>(&self, item: &S) {
        self.0
            .put_item()
            .table_name(TABLE)
            .set_item(Some(M::with_keys(item)))
            .send()
            .await
            .unwrap();
    }

    async fn update<S: Shape>(&self, number: u32) {
        pay!(self.0.update_item(), number).send().await.unwrap();
    }

    async fn query<S: Shape>(&self) -> Vec<S> {
        self.items().await.into_iter().map(M::load).collect()
    }

    async fn query_mixed(&self) -> Vec<Mixed> {
        let load = |item| {
            if is_tiny(&item) { Mixed::Tiny(M::load(item)) } else { Mixed::Typical(M::load(item)) }
        };
        self.items().await.into_iter().map(load).collect()
    }

    async fn batch_get<S: Shape>(&self, count: u32) -> Vec<S> {
        let keys = KeysAndAttributes::builder()
            .set_keys(Some((0..count).map(key).collect()))
            .build()
            .unwrap();
        let reply = self.0.batch_get_item().request_items(TABLE, keys).send().await.unwrap();
        reply.responses.unwrap().remove(TABLE).unwrap().into_iter().map(M::load).collect()
    }

    async fn batch_write<S: Shape>(&self, items: &[S]) {
        let put = |item| {
            WriteRequest::builder()
                .put_request(
                    PutRequest::builder().set_item(Some(M::with_keys(item))).build().unwrap(),
                )
                .build()
        };
        self.0
            .batch_write_item()
            .request_items(TABLE, items.iter().map(put).collect())
            .send()
            .await
            .unwrap();
    }

    async fn page<S: Shape>(&self, size: usize) -> Vec<S> {
        let reply = self.partition().limit(size as i32).send().await.unwrap();
        reply.items.unwrap().into_iter().map(M::load).collect()
    }

    async fn stream<S: Shape>(&self) -> Vec<S> {
        let (mut items, mut all) = (self.partition().into_paginator().items().send(), Vec::new());
        while let Some(item) = items.next().await {
            all.push(M::load(item.unwrap()));
        }
        all
    }

    async fn scan<S: Shape>(&self) -> Vec<S> {
        self.0
            .scan()
            .table_name(TABLE)
            .send()
            .await
            .unwrap()
            .items
            .unwrap()
            .into_iter()
            .map(M::load)
            .collect()
    }

    async fn transact_get<S: Shape>(&self, count: u32) -> Vec<S> {
        let get =
            |number| Get::builder().table_name(TABLE).set_key(Some(key(number))).build().unwrap();
        let gets = (0..count).map(|number| TransactGetItem::builder().get(get(number)).build());
        let reply = self
            .0
            .transact_get_items()
            .set_transact_items(Some(gets.collect()))
            .send()
            .await
            .unwrap();
        reply.responses.unwrap().into_iter().map(|found| M::load(found.item.unwrap())).collect()
    }

    async fn modify<S: Shape>(&self, number: u32) {
        let seen = *self.get::<S>(number).await.count();
        (self.0.update_item().table_name(TABLE).set_key(Some(key(number))))
            .update_expression("SET #count = :new")
            .condition_expression("#count = :seen")
            .expression_attribute_names("#count", "count")
            .expression_attribute_values(":new", Value::N((seen + 1).to_string()))
            .expression_attribute_values(":seen", Value::N(seen.to_string()))
            .send()
            .await
            .unwrap();
    }

    async fn transact<S: Shape>(&self, item: &S) {
        let steps = [
            TransactWriteItem::builder().put(
                Put::builder()
                    .table_name(TABLE)
                    .set_item(Some(M::with_keys(item)))
                    .build()
                    .unwrap(),
            ),
            TransactWriteItem::builder().update(pay!(Update::builder(), 1).build().unwrap()),
            TransactWriteItem::builder()
                .delete(Delete::builder().table_name(TABLE).set_key(Some(key(2))).build().unwrap()),
        ];
        self.0
            .transact_write_items()
            .set_transact_items(Some(steps.map(|step| step.build()).into()))
            .send()
            .await
            .unwrap();
    }
}

pub struct ModyneTable(pub aws_sdk_dynamodb::Client);

impl modyne::Table for ModyneTable {
    type PrimaryKey = keys::Primary;
    type IndexKeys = keys::Gsi1;

    fn table_name(&self) -> &str {
        TABLE
    }

    fn client(&self) -> &aws_sdk_dynamodb::Client {
        &self.0
    }
}

impl ModyneTable {
    fn pay(number: u32) -> model::ConditionalUpdate {
        let update = expr::Update::new(PAY).name("#status", "status").name("#count", "count");
        let update =
            update.value(":paid", Status::Paid).value(":index", "STATUS#Paid").value(":one", 1);
        model::Update::new(key(number)).expression(update).condition(
            expr::Condition::new(IS_PLACED)
                .name("#status", "status")
                .value(":placed", Status::Placed),
        )
    }

    fn partition() -> model::Query<keys::Primary> {
        let condition = expr::KeyCondition::<keys::Primary>::in_partition(format!("OWNER#{OWNER}"))
            .begins_with("ITEM#");
        model::Query::new(condition)
    }

    async fn items(&self) -> Vec<Attributes> {
        Self::partition().execute(self).await.unwrap().items.unwrap()
    }
}

fn load<S: Shape>(item: Attributes) -> S {
    <S as ProjectionExt>::from_item(item).unwrap()
}

// modyne takes the entities that it writes by value. Cloning them counts against it, by a few percent.
impl Subject for ModyneTable {
    async fn get<S: Shape>(&self, number: u32) -> S {
        load(model::Get::new(key(number)).execute(self).await.unwrap().item.unwrap())
    }

    async fn put<S: Shape>(&self, item: &S) {
        item.clone().put().execute(self).await.unwrap();
    }

    async fn update<S: Shape>(&self, number: u32) {
        Self::pay(number).execute(self).await.unwrap();
    }

    async fn query<S: Shape>(&self) -> Vec<S> {
        self.items().await.into_iter().map(load).collect()
    }

    async fn query_mixed(&self) -> Vec<Mixed> {
        self.items()
            .await
            .into_iter()
            .map(
                |item| {
                    if is_tiny(&item) {
                        Mixed::Tiny(load(item))
                    } else {
                        Mixed::Typical(load(item))
                    }
                },
            )
            .collect()
    }

    async fn batch_get<S: Shape>(&self, count: u32) -> Vec<S> {
        let batch = (0..count)
            .map(key)
            .map(model::Get::new)
            .fold(model::BatchGet::new(), model::BatchGet::operation);
        batch
            .execute(self)
            .await
            .unwrap()
            .responses
            .unwrap()
            .remove(TABLE)
            .unwrap()
            .into_iter()
            .map(load)
            .collect()
    }

    async fn batch_write<S: Shape>(&self, items: &[S]) {
        items
            .iter()
            .map(|item| item.clone().put())
            .fold(model::BatchWrite::new(), model::BatchWrite::operation)
            .execute(self)
            .await
            .unwrap();
    }

    async fn page<S: Shape>(&self, size: usize) -> Vec<S> {
        Self::partition()
            .limit(size as u32)
            .execute(self)
            .await
            .unwrap()
            .items
            .unwrap()
            .into_iter()
            .map(load)
            .collect()
    }

    /// It has no streams.
    async fn stream<S: Shape>(&self) -> Vec<S> {
        self.query().await
    }

    async fn scan<S: Shape>(&self) -> Vec<S> {
        model::Scan::<keys::Primary>::new()
            .execute(self)
            .await
            .unwrap()
            .items
            .unwrap()
            .into_iter()
            .map(load)
            .collect()
    }

    async fn transact_get<S: Shape>(&self, count: u32) -> Vec<S> {
        let gets = (0..count)
            .map(key)
            .map(model::Get::new)
            .fold(model::TransactGet::new(), model::TransactGet::operation);
        gets.execute(self)
            .await
            .unwrap()
            .responses
            .unwrap()
            .into_iter()
            .map(|found| load(found.item.unwrap()))
            .collect()
    }

    async fn modify<S: Shape>(&self, number: u32) {
        let seen = *self.get::<S>(number).await.count();
        let update =
            expr::Update::new("SET #count = :new").name("#count", "count").value(":new", seen + 1);
        let condition =
            expr::Condition::new("#count = :seen").name("#count", "count").value(":seen", seen);
        model::Update::new(key(number))
            .expression(update)
            .condition(condition)
            .execute(self)
            .await
            .unwrap();
    }

    async fn transact<S: Shape>(&self, item: &S) {
        let transaction =
            model::TransactWrite::new().operation(item.clone().put()).operation(Self::pay(1));
        transaction.operation(model::Delete::new(key(2))).execute(self).await.unwrap();
    }
}

pub struct Subjects {
    pub new: Table,
    pub from_sdk: Table,
    pub serde_dynamo: Sdk<SerdeDynamo>,
    pub by_hand: Sdk<Hand>,
    pub modyne: ModyneTable,
}

impl Subjects {
    pub fn new(config: &aws_types::SdkConfig) -> Self {
        let sdk = || aws_sdk_dynamodb::Client::new(config);
        Self {
            new: dynasharp::Client::new(config).table(TABLE),
            from_sdk: dynasharp::Client::from_sdk(sdk()).table(TABLE),
            serde_dynamo: Sdk(sdk(), PhantomData),
            by_hand: Sdk(sdk(), PhantomData),
            modyne: ModyneTable(sdk()),
        }
    }
}

/// An array of `$body`, with `$subject` bound to each contestant in turn.
macro_rules! for_each_subject {
    ($subjects:expr, |$subject:ident| $body:expr) => {
        for_each_subject!($subjects, |$subject| $body, new from_sdk serde_dynamo by_hand modyne)
    };
    ($subjects:expr, |$subject:ident| $body:expr, $($field:ident)*) => {
        [$({
            let $subject = &$subjects.$field;
            $body
        }),*]
    };
}
pub(crate) use for_each_subject;
