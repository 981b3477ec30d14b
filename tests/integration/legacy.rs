//! Legacy condition maps, translated.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::{
    self as sdk, ComparisonOperator, ConditionalOperator, ExpectedAttributeValue,
};
use dynasharp::legacy;
use dynasharp::prelude::*;

use crate::support::shop::{Product, product};
use crate::support::{TestTable, embedded_only, fails, item, text};

const VALUES: [&str; 11] = [
    r#"{"S":"3"}"#,
    r#"{"S":"30"}"#,
    r#"{"N":"3"}"#,
    r#"{"N":"30"}"#,
    r#"{"B":"Aw=="}"#,
    r#"{"BOOL":true}"#,
    r#"{"NULL":true}"#,
    r#"{"SS":["3","4"]}"#,
    r#"{"SS":["4","3"]}"#,
    r#"{"NS":["3"]}"#,
    r#"{"L":[{"N":"3"}]}"#,
];

#[tokio::test]
async fn generated_conditions_give_the_same_outcome_natively_and_translated() {
    embedded_only!("moto turns legacy conditions into expressions by rules of its own");
    let server = TestTable::uncreated(crate::support::Sender::Direct).await;
    let table = server.with_partition_key("id");
    table.create_table().send().await.unwrap();
    let mut rng = fastrand::Rng::with_seed(5);
    let value = |rng: &mut fastrand::Rng| {
        item(&format!(r#"{{"v":{}}}"#, rng.choice(VALUES).unwrap())).remove("v").unwrap()
    };
    let (mut outcomes, mut operators) = ([0, 0], std::collections::BTreeSet::new());
    while outcomes[0] + outcomes[1] < 500 {
        let mut stored = Item::from_iter([("id", text("x"))]);
        let mut map = HashMap::new();
        for name in &["a.b", "c"][..rng.usize(1..=2)] {
            stored.extend((rng.u8(..5) > 0).then(|| (name.to_string(), value(&mut rng))));
            let entry = ExpectedAttributeValue::builder();
            let entry =
                match rng.choice(ComparisonOperator::values()).filter(|_| rng.u8(..8) > 0).copied()
                {
                    // The emulator is wrong about a missing attribute here: see the next test.
                    Some("NOT_CONTAINS") if !stored.contains_key(*name) => entry.exists(false),
                    Some(operator) => {
                        let values: Vec<_> = (0..rng.u8(..3)).map(|_| value(&mut rng)).collect();
                        entry
                            .comparison_operator(operator.into())
                            .set_attribute_value_list((!values.is_empty()).then_some(values))
                    }
                    None => entry.value(value(&mut rng)).set_exists(rng.bool().then_some(true)),
                };
            map.insert(name.to_string(), entry.build());
        }
        let operator = (map.len() > 1 && rng.bool()).then_some(ConditionalOperator::Or);
        let Ok(condition) = legacy::expected::<Item>(&map, operator.clone()) else { continue };
        operators.extend(
            map.values().filter_map(|entry| Some(entry.comparison_operator()?.to_string())),
        );

        table.put(&stored).send().await.unwrap();
        let native = table
            .client()
            .sdk()
            .put_item()
            .table_name(table.name())
            .set_item(Some(stored.clone().into()));
        let native =
            native.set_expected(Some(map.clone())).set_conditional_operator(operator).send().await;
        assert!(
            native.as_ref().err().is_none_or(|error| error
                .as_service_error()
                .unwrap()
                .is_conditional_check_failed_exception()),
            "{map:?}"
        );
        assert_eq!(
            table.put(&stored).condition(condition).send().await.is_ok(),
            native.is_ok(),
            "{map:?} on {stored:?}"
        );
        outcomes[usize::from(native.is_ok())] += 1;
    }
    assert!(
        operators.len() == 13 && outcomes.iter().all(|count| *count > 100),
        "{operators:?} {outcomes:?}"
    );
}

fn expression(json: &str) -> String {
    legacy::from_json::<Item>(json).unwrap().to_expression().unwrap().text
}

#[test]
fn not_contains_is_false_for_a_missing_attribute() {
    let filter = sdk::Condition::builder()
        .comparison_operator(ComparisonOperator::NotContains)
        .attribute_value_list(text("x"))
        .build()
        .unwrap();
    let condition =
        legacy::filter::<Item>(&HashMap::from([("a".to_owned(), filter)]), None).unwrap();
    assert_eq!(
        condition.to_expression().unwrap().text,
        "attribute_exists(#0) AND NOT contains(#0, :0)"
    );
}

#[test]
fn the_operator_may_stand_beside_the_map_or_inside_it() {
    let entries = r#""a":{"Exists":false},"Expected":{"ComparisonOperator":"NOT_NULL"}"#;
    let either = "attribute_exists(#0) OR attribute_not_exists(#1)";
    assert_eq!(expression(&format!("\u{feff}{{{entries}}}\r\n")), either.replace("OR", "AND"));
    assert_eq!(expression(&format!(r#"{{{entries},"ConditionalOperator":"OR"}}"#)), either);
    assert_eq!(
        expression(&format!(
            r#"{{"TableName":"T","ScanFilter":{{{entries}}},"ConditionalOperator":"OR"}}"#
        )),
        either
    );
    assert_eq!(
        expression(&format!(r#"{{"Expected":{{{entries},"ConditionalOperator":"OR"}}}}"#)),
        either
    );
}

#[test]
fn refusals_name_the_attribute_and_the_rule() {
    let entry = |operator: &str, values: &str| {
        format!(r#"{{"ComparisonOperator":"{operator}","AttributeValueList":[{values}]}}"#)
    };
    let cases = [
        (entry("EQ", ""), "EQ takes one value"),
        (entry("NULL", r#"{"N":"1"}"#), "NULL takes no values"),
        (entry("BETWEEN", r#"{"N":"1"}"#), "two values"),
        (entry("IN", ""), "one or more"),
        (entry("LT", r#"{"SS":["a"]}"#), "LT cannot take a value of type SS"),
        (entry("CONTAINS", r#"{"BOOL":true}"#), "type BOOL"),
        (entry("BEGINS_WITH", r#"{"N":"1"}"#), "type N"),
        (entry("BETWEEN", r#"{"N":"1"},{"S":"2"}"#), "one type"),
        (entry("IN", r#"{"N":"1"},{"S":"2"}"#), "one type"),
        (entry("BETWEEN", r#"{"N":"2"},{"N":"1"}"#), "lower end first"),
        (entry("EQ", r#"{"N":"one"}"#), "not a decimal number"),
        (entry("EQ", r#"{"N":1}"#), "numbers in quotes"),
        (entry("LIKE", ""), "must be NULL"),
        (r#"{"Value":{"N":"1"},"ComparisonOperator":"EQ"}"#.into(), "cannot be mixed"),
        (r#"{"Exists":true}"#.into(), "`Value` is needed"),
        (r#"{"Exists":false,"Value":{"N":"1"}}"#.into(), "takes no `Value`"),
    ];
    for (entry, rule) in cases {
        fails(
            legacy::from_json::<Item>(&format!(r#"{{"price":{entry}}}"#)),
            ErrorKind::InvalidRequest,
            &["`price`", rule],
        );
    }
    let refused = |json: &str, rule| {
        fails(legacy::from_json::<Item>(json), ErrorKind::InvalidRequest, &[rule])
    };
    refused("{\n  \"a\": {\"Exists\": flase}\n}", "line 2, column 20");
    refused(r#"{"a":{"Exists":false},"a":{"Value":{"N":"1"}}}"#, "twice");
    refused(r#"{"a":{"Exists":false},"ConditionalOperator":"XOR"}"#, "AND or OR");
    refused(&" ".repeat(5_000_000), "4 MB");
}

#[tokio::test]
async fn a_legacy_condition_works_beside_a_typed_update() {
    let shop = TestTable::of::<Product>().await;
    shop.put(&product("tea", 3)).send().await.unwrap();
    let sell = |expected: &str| {
        shop.update(Product::key("tea"))
            .subtract(Product::STOCK, 1)
            .condition(legacy::from_json(expected).unwrap())
    };
    fails(sell(r#"{"stock":{"Value":{"S":"3"}}}"#).send().await, ErrorKind::ConditionFailed, &[]);
    assert_eq!(
        sell(r#"{"stock":{"Value":{"N":"3.0"}}}"#).return_new().send().await.unwrap().stock,
        2
    );
}

#[tokio::test]
async fn a_filter_compares_sets_in_any_order_and_booleans() {
    let server = TestTable::uncreated(crate::support::Sender::Direct).await;
    let table = server.with_partition_key("id");
    table.create_table().wait_until_active().send().await.unwrap();
    server.seed(r#"{"id":{"S":"1"},"tags":{"SS":["a","b"]},"on":{"BOOL":true}}"#).await;
    server.seed(r#"{"id":{"S":"2"},"tags":{"SS":["a"]},"on":{"BOOL":false}}"#).await;
    for (name, operator, value, id) in [
        ("tags", "EQ", r#"{"SS":["b","a"]}"#, "1"),
        ("tags", "NE", r#"{"SS":["b","a"]}"#, "2"),
        ("on", "EQ", r#"{"BOOL":true}"#, "1"),
        ("on", "NE", r#"{"BOOL":true}"#, "2"),
    ] {
        let json = format!(
            r#"{{"ScanFilter":{{"{name}":{{"ComparisonOperator":"{operator}","AttributeValueList":[{value}]}}}}}}"#
        );
        let found = table
            .scan::<Item>()
            .filter(legacy::from_json(&json).unwrap())
            .consistent()
            .all()
            .await
            .unwrap();
        assert_eq!(found.iter().map(|item| &item["id"]).collect::<Vec<_>>(), [&text(id)], "{json}");
    }
}
