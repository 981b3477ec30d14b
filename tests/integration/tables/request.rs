//! The request that the union of entities makes, and the unions that are refused.

use super::*;

#[tokio::test]
async fn the_request_is_the_union_of_the_entities() {
    let (table, faults) = scripted(Sender::Direct);
    let command = table
        .create_table()
        .including::<Indexed>()
        .including::<Overloaded>()
        .including::<Indexed>();
    let types = [("GSI1_pk", "S"), ("name", "S"), ("pk", "S"), ("rank", "N"), ("sk", "S")];
    let mut expected = json!({
        "TableName": "Shop",
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": key_schema("pk", "sk"),
        "AttributeDefinitions": types.map(|(name, tag)| json!({ "AttributeName": name, "AttributeType": tag })),
        "GlobalSecondaryIndexes": [{ "IndexName": "GSI1", "KeySchema": key_schema("GSI1_pk", "rank"), "Projection": { "ProjectionType": "INCLUDE", "NonKeyAttributes": ["name", "size"] } }],
        "LocalSecondaryIndexes": [{ "IndexName": "by_name", "KeySchema": key_schema("pk", "name"), "Projection": { "ProjectionType": "KEYS_ONLY" } }],
    });
    assert_eq!(body(&command), expected);

    let command = command
        .provisioned(2, 3)
        .stream(StreamViewType::KeysOnly)
        .tag("team", "a\"b")
        .table_class(TableClass::StandardInfrequentAccess)
        .deletion_protection()
        .time_to_live("until");
    let units = |read, write| json!({ "ReadCapacityUnits": read, "WriteCapacityUnits": write });
    expected["GlobalSecondaryIndexes"][0]["ProvisionedThroughput"] = units(2, 3);
    expected.as_object_mut().unwrap().extend([
        ("BillingMode".into(), json!("PROVISIONED")),
        ("ProvisionedThroughput".into(), units(2, 3)),
        (
            "StreamSpecification".into(),
            json!({ "StreamEnabled": true, "StreamViewType": "KEYS_ONLY" }),
        ),
        ("Tags".into(), json!([{ "Key": "team", "Value": "a\"b" }])),
        ("TableClass".into(), json!("STANDARD_INFREQUENT_ACCESS")),
        ("DeletionProtectionEnabled".into(), json!(true)),
    ]);
    assert_eq!(body(&command), expected);
    assert_eq!(
        body(&command.clone().index_capacity("GSI1", 7, 8))["GlobalSecondaryIndexes"][0]["ProvisionedThroughput"],
        units(7, 8)
    );
    assert!(faults.take_operations().is_empty());

    faults.script([Fault::reply("{}")]);
    command.to_request().unwrap().send_with(table.client().sdk()).await.unwrap();
    assert_eq!(faults.take_requests()[0].json(), expected);
}

#[tokio::test]
async fn conflicts_and_bad_arguments_are_refused_before_any_call() {
    let (table, faults) = scripted(Sender::Direct);
    let base = || table.create_table().if_not_exists().including::<Indexed>().including::<Order>();
    let conflicts = [
        (base().including::<OtherKey>(), "`Indexed` and `OtherKey`", "(pk, sk) and (PK, sk)"),
        (base().including::<OtherType>(), "`Indexed` and `OtherType`", "`rank` as N and as S"),
        (
            base().including::<OtherIndexKeys>(),
            "`Indexed` and `OtherIndexKeys`",
            "different key attributes",
        ),
        (
            base().including::<OtherKind>(),
            "`Indexed` and `OtherKind`",
            "local in one and global in the other",
        ),
        (base().including::<OtherTtl>(), "`Order` and `OtherTtl`", "one TTL"),
        (base().including::<NotATtl>(), "`Order` and `NotATtl`", "would delete"),
        (base().including::<Coinciding>(), "`Indexed` and `Coinciding`", "discriminator"),
        (base().including::<FiveLocal>(), "`Indexed` and `FiveLocal`", "5 local indexes"),
        (table.with_keys("PK", "SK").create_table().including::<Order>(), "`Shop`", "`Order`"),
    ];
    for (command, entities, reason) in conflicts {
        fails(command.send().await, ErrorKind::SchemaConflict, &[entities, reason]);
    }
    let mistakes = [
        (base().provisioned(0, 1), "at least 1"),
        (base().index_capacity("GSI1", 1, 1), "provisioned table"),
        (base().provisioned(1, 1).index_capacity("by_name", 1, 1), "global index"),
        (base().stream("EVERYTHING".into()), "view"),
        (base().table_class("CHEAP".into()), "class"),
        (base().tag("", ""), "tags"),
        (base().time_to_live(""), "1 to 255"),
        (base().time_to_live("meta.until"), "top of the item"),
        (base().time_to_live(Customer::SHIP_TO.at(Address::CITY)), "top of the item"),
        (base().time_to_live(Order::PLACED_AT), "epoch seconds"),
        (base().timeout(Duration::ZERO), "longer than zero"),
        (base().wait_until_active_within(Duration::MAX), "bounded"),
        (table.client().table("a b").create_table().including::<Order>(), "name"),
        (table.create_table(), "no key"),
    ];
    for (command, rule) in mistakes {
        fails(command.send().await, ErrorKind::InvalidRequest, &[rule]);
    }
    assert!(faults.take_operations().is_empty());
}

#[test]
fn a_hundred_included_attributes_are_the_limit() {
    macro_rules! wide {
        ($($name:ident $key:literal [$($index:ident)*]),*) => {$(
            #[derive(DynamoEntity)]
            #[dynamo(partition_key = $key $(, global_index($index, partition_key = "X", projection = include(a, b, c, d, e, f, g, h, i, j)))*)]
            struct $name { a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, h: u8, i: u8, j: u8 }
        )*};
    }
    wide!(Sixty "A" [ix1 ix2 ix3 ix4 ix5 ix6], Forty "B" [ix5 ix6 ix7 ix8 ix9 ix10], Ten "C" [ix11]);
    let hundred = Schema::new().including::<Sixty>().including::<Forty>();
    hundred.validate().unwrap();
    fails(
        hundred.including::<Ten>().validate(),
        ErrorKind::SchemaConflict,
        &["`Forty` and `Ten`", "100 attributes"],
    );
}

#[tokio::test(start_paused = true)]
async fn an_index_must_include_what_the_entities_need_and_may_include_more() {
    let (table, faults) = scripted(Sender::Direct);
    let command = table.create_table().including::<Overloaded>();
    for (included, missing) in
        [(json!(["size", "more"]), None), (json!(["more"]), Some(vec!["size".into()]))]
    {
        let mut found = body(&command);
        found["TableStatus"] = json!("ACTIVE");
        found["GlobalSecondaryIndexes"][0]["Projection"]["NonKeyAttributes"] = included;
        faults.script([described(found)]);
        let drift = missing
            .map(|names| Drift::IndexProjection { index: "GSI1".into(), missing: Some(names) });
        assert_eq!(command.clone().check().await.unwrap().drift, Vec::from_iter(drift));
    }
}
