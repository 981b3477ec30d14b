use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use serde_json::json;

use crate::support::shop::{Customer, Shop, customer};
use crate::support::{SENDERS, fails, scripted};

#[tokio::test(start_paused = true)]
async fn a_reply_that_cannot_be_right_is_an_error() {
    for sender in SENDERS {
        let (table, faults) = scripted(sender);
        let page =
            json!({ "Items": [], "LastEvaluatedKey": { "pk": { "S": "a" }, "sk": { "S": "b" } } });
        faults.script(vec![Fault::reply(page); 2]);
        fails(table.scan::<Customer>().all().await, ErrorKind::Unavailable, &["twice"]);
        let end = |sk: &str| json!({ "Items": [], "LastEvaluatedKey": { "pk": { "S": "a" }, "sk": { "S": sk } } });
        faults.script(["a", "b", "a", "b"].map(|sk| Fault::reply(end(sk))));
        fails(table.scan::<Customer>().first().await, ErrorKind::Unavailable, &["twice"]);
        faults.script([Fault::reply("{}")]);
        fails(
            table.batch_get([Customer::key("a")]).send().await,
            ErrorKind::Unavailable,
            &["Responses"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttling_error_offers_its_reasons() {
    let (reason, resource) = ("IndexWriteKeyRangeThroughputExceeded", "arn:index/by_status");
    let codes = [
        ("ThrottlingException", "throttlingReasons"),
        ("ProvisionedThroughputExceededException", "ThrottlingReasons"),
    ];
    for (sender, (code, member)) in
        SENDERS.into_iter().flat_map(|sender| codes.map(|code| (sender, code)))
    {
        let (table, faults) = scripted(sender);
        let body = json!({ "__type": code, member: [{ "reason": reason, "resource": resource }] });
        faults.script(vec![
            Fault::Reply {
                status: 400,
                headers: Vec::new(),
                body: body.to_string().into()
            };
            200
        ]);
        let error = fails(
            table.batch_write().put_all([customer("a")]).send().await,
            ErrorKind::Throttled,
            &[],
        );
        let [found] = error.throttling_reasons() else { panic!("{error:?}") };
        assert_eq!((found.reason(), found.resource()), (Some(reason), Some(resource)));
    }
}

#[tokio::test]
async fn a_table_can_be_opened_by_its_arn() {
    const ARN: &str = "arn:aws:dynamodb:us-east-1:444455556666:table/Shop";
    let (table, schema) =
        (Client::embedded().await.unwrap().table(ARN), Schema::new().including::<Shop>());
    table.create_table().schema(&schema).send().await.unwrap();
    table.put(&customer("a")).send().await.unwrap();
    assert_eq!(table.batch_get([Customer::key("a")]).send().await.unwrap(), [Some(customer("a"))]);
    for export in [Schema::to_cloudformation, Schema::to_terraform, Schema::to_cli_json] {
        assert_eq!(export(&schema, ARN).unwrap(), export(&schema, "Shop").unwrap());
    }
}
