//! Unique fields, edits and transactions, beside the same work done by hand on the SDK.

use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::types::{Delete, Put, ReturnValue, TransactWriteItem, Update};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use dynasharp::prelude::*;
use dynasharp::{AttributeValue as Value, Attributes};
use serde::{Deserialize, Serialize};

use crate::canned::{ByOperation, config_with, page};
use crate::measure::{Bench, medians};

const TABLE: &str = "Users";

#[derive(Clone, Serialize, Deserialize, DynamoEntity)]
#[dynamo(
    partition_key = "ORG#{org}",
    sort_key = "USER#{id}",
    unique(by_email, key = "EMAIL#{email}")
)]
struct User {
    org: String,
    id: String,
    email: String,
    name: String,
    credit: i64,
    #[dynamo(version)]
    version: u64,
}

#[derive(DynamoPatch)]
#[dynamo(entity = User)]
struct Rename {
    name: Option<String>,
}

fn user(id: &str) -> User {
    let (org, email, name) = ("acme".into(), format!("{id}@example.com"), "Ann Example".into());
    User { org, id: id.into(), email, name, credit: 100, version: 7 }
}

/// An operation and its body.
type Request = (String, serde_json::Value);

/// Answers by the kind of request, and can keep a log.
#[derive(Clone, Debug)]
struct Server {
    replies: ByOperation,
    log: Arc<Mutex<Option<Vec<Request>>>>,
}

impl HttpConnector for Server {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let operation = request.headers().get("x-amz-target").unwrap().split_once('.').unwrap().1;
        let body = request.body().bytes().unwrap();
        if let Some(log) = &mut *self.log.lock().unwrap() {
            log.push((operation.to_owned(), serde_json::from_slice(body).unwrap()));
        }
        let is_claim = operation == "GetItem" && str::from_utf8(body).unwrap().contains("EMAIL#");
        self.replies.reply_to(if is_claim { "claim" } else { operation })
    }
}

impl Server {
    fn new() -> Self {
        let json = |id: &str| Item::from(user(id).to_item().unwrap()).to_json().unwrap();
        let owner = Item::from(key("a")).to_json().unwrap();
        let replies = [
            ("GetItem", format!(r#"{{"Item":{}}}"#, json("a"))),
            ("claim", format!(r#"{{"Item":{{"$owner":{{"M":{owner}}}}}}}"#)),
            ("UpdateItem", format!(r#"{{"Attributes":{}}}"#, json("a"))),
            ("Query", page(&Vec::from_iter((0..25).map(|id| json(&id.to_string()))))),
            ("", "{}".to_owned()),
        ];
        Self { replies: ByOperation::new(replies), log: Arc::default() }
    }

    /// The requests of one call, and their capacity units by AWS's rules for items under 1 KB.
    fn bill(&self, call: impl FnOnce()) -> (usize, f64) {
        *self.log.lock().unwrap() = Some(Vec::new());
        call();
        let log = self.log.lock().unwrap().take().unwrap();
        let units = |(operation, body): &Request| match &**operation {
            "TransactWriteItems" => 2.0 * body["TransactItems"].as_array().unwrap().len() as f64,
            "GetItem" | "Query" if body["ConsistentRead"] != true => 0.5,
            _ => 1.0,
        };
        (log.len(), log.iter().map(units).sum())
    }
}

fn keys(partition: String, sort: String) -> Attributes {
    [("pk".to_owned(), Value::S(partition)), ("sk".to_owned(), Value::S(sort))].into()
}

fn key(id: &str) -> Attributes {
    keys("ORG#acme".into(), format!("USER#{id}"))
}

fn claim(email: &str) -> Attributes {
    keys(format!("EMAIL#{email}"), "CLAIM".into())
}

fn number(value: impl ToString) -> Value {
    Value::N(value.to_string())
}

struct Hand(aws_sdk_dynamodb::Client);

impl Hand {
    async fn get(&self, key: Attributes, consistent: bool) -> Attributes {
        let get =
            self.0.get_item().table_name(TABLE).set_key(Some(key)).consistent_read(consistent);
        get.send().await.unwrap().item.unwrap()
    }

    async fn user(&self, id: &str) -> User {
        serde_dynamo::from_item(self.get(key(id), true).await).unwrap()
    }

    async fn transact(&self, steps: impl Into<Vec<TransactWriteItem>>) {
        self.0.transact_write_items().set_transact_items(Some(steps.into())).send().await.unwrap();
    }

    fn item(user: &User) -> Attributes {
        key(&user.id)
            .into_iter()
            .chain(serde_dynamo::to_item::<_, Attributes>(user).unwrap())
            .collect()
    }

    fn create(item: Attributes) -> TransactWriteItem {
        let put = Put::builder().table_name(TABLE).set_item(Some(item));
        TransactWriteItem::builder()
            .put(put.condition_expression("attribute_not_exists(pk)").build().unwrap())
            .build()
    }

    fn take(email: &str, id: &str) -> TransactWriteItem {
        Self::create(
            claim(email).into_iter().chain([("$owner".into(), Value::M(key(id)))]).collect(),
        )
    }

    fn delete(key: Attributes) -> TransactWriteItem {
        TransactWriteItem::builder()
            .delete(Delete::builder().table_name(TABLE).set_key(Some(key)).build().unwrap())
            .build()
    }

    fn set(user: &User, field: &str, value: Value) -> Update {
        let values =
            [(":new", value), (":seen", number(user.version)), (":next", number(user.version + 1))];
        let update = Update::builder().table_name(TABLE).set_key(Some(key(&user.id)));
        (update
            .update_expression("SET #field = :new, version = :next")
            .condition_expression("version = :seen"))
        .expression_attribute_names("#field", field)
        .set_expression_attribute_values(Some(
            values.map(|(name, value)| (name.to_owned(), value)).into(),
        ))
        .build()
        .unwrap()
    }

    fn step(update: Update) -> TransactWriteItem {
        TransactWriteItem::builder().update(update).build()
    }

    async fn update(&self, update: Update) -> User {
        let request = (self.0.update_item().table_name(TABLE).set_key(Some(update.key)))
            .update_expression(update.update_expression)
            .set_condition_expression(update.condition_expression)
            .set_expression_attribute_names(update.expression_attribute_names)
            .set_expression_attribute_values(update.expression_attribute_values);
        let reply = request.return_values(ReturnValue::AllNew).send().await.unwrap();
        serde_dynamo::from_item(reply.attributes.unwrap()).unwrap()
    }

    async fn query(&self, consistent: bool) -> Vec<User> {
        let query = self.0.query().table_name(TABLE).consistent_read(consistent);
        let query = query
            .key_condition_expression("pk = :pk")
            .expression_attribute_values(":pk", Value::S("ORG#acme".into()));
        serde_dynamo::from_items(query.send().await.unwrap().items.unwrap()).unwrap()
    }
}

pub fn run(bench: &Bench) {
    if !bench.wants("rules") {
        return;
    }
    let server = Server::new();
    let config = config_with(server.clone());
    let (client, hand, ann) =
        (&Client::new(&config), &Hand(aws_sdk_dynamodb::Client::new(&config)), &user("a"));
    let (users, own) = (&client.table(TABLE), || User::key("acme", "a"));
    println!(
        "\n| call | requests | by hand | units | by hand | µs | by hand | ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    macro_rules! case {
        ($name:literal, $ours:expr, $theirs:expr) => {
            let mut runners =
                [bench.calls(async || $ours.await.unwrap()), bench.calls(async || $theirs)];
            let [ours, theirs] = runners.each_mut().map(|runner| {
                let runner = runner.as_mut().unwrap();
                runner(1);
                server.bill(|| runner(1))
            });
            if let Some([Some(own), Some(peer)]) = medians(&mut runners) {
                println!(
                    "| {} | {} | {} | {} | {} | {own:.1} | {peer:.1} | {:.1} |",
                    $name,
                    ours.0,
                    theirs.0,
                    ours.1,
                    theirs.1,
                    peer / own
                );
            }
        };
    }
    case!("`create` with a unique value", users.create(ann).send(), {
        hand.transact([Hand::create(Hand::item(ann)), Hand::take(&ann.email, &ann.id)]).await
    });
    case!("An update of that value", users.update(own()).set(User::EMAIL, "b@x").send(), {
        let old = hand.user("a").await;
        let set = Hand::step(Hand::set(&old, "email", Value::S("b@x".into())));
        hand.transact([set, Hand::delete(claim(&old.email)), Hand::take("b@x", "a")]).await
    });
    case!("`get` by that value", users.get(User::by_email(&ann.email)).send(), {
        let owner = hand.get(claim(&ann.email), false).await.remove("$owner").unwrap();
        serde_dynamo::from_item::<_, User>(hand.get(owner.as_m().unwrap().clone(), false).await)
            .unwrap()
    });
    case!("`save`", users.save(&mut ann.clone()).send(), {
        let put = hand.0.put_item().table_name(TABLE).set_item(Some(Hand::item(ann)));
        put.condition_expression("version = :seen")
            .expression_attribute_values(":seen", number(7))
            .send()
            .await
            .unwrap()
    });
    let rename = || users.update(own()).patch(Rename { name: Some("Bo".into()) });
    case!(
        "A patch",
        rename().if_version(7).return_new().send(),
        hand.update(Hand::set(ann, "name", Value::S("Bo".into()))).await
    );
    let spend = |user: &mut User| {
        user.credit -= 5;
        Ok::<_, dynasharp::Error>(())
    };
    case!("`try_modify`", users.try_modify(own(), spend).send(), {
        let old = hand.user("a").await;
        hand.update(Hand::set(&old, "credit", number(old.credit - 5))).await
    });
    let pay = |tx: dynasharp::Tx| async move {
        let from = tx.get(users.get(own())).await?.unwrap();
        tx.step(users.update(own()).set(User::CREDIT, from.credit - 5));
        tx.step(users.update(User::key("acme", "b")).add(User::CREDIT, 5));
        Ok::<_, dynasharp::Error>(())
    };
    let bo = &user("b");
    case!("`transact`: a get and two updates", client.transact(pay).send(), {
        let from = hand.user("a").await;
        hand.transact(
            [
                Hand::set(&from, "credit", number(from.credit - 5)),
                Hand::set(bo, "credit", number(5)),
            ]
            .map(Hand::step),
        )
        .await
    });
    let credit = || client.transact_write().step(users.update(own()).add(User::CREDIT, 5));
    case!("`once`", credit().once(users, "event-81").send(), {
        let receipt = keys("EVENT#event-81".into(), "RECEIPT".into());
        hand.transact([Hand::step(Hand::set(ann, "credit", number(5))), Hand::create(receipt)])
            .await
    });
    case!("`delete_all` of 25 with claims", users.query(User::partition("acme")).delete_all(), {
        for user in hand.query(true).await {
            hand.transact([key(&user.id), claim(&user.email)].map(Hand::delete)).await;
        }
    });
}
