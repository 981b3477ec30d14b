use std::io::Write;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::{DYNASHARP, command, on, prints, refuses};
use crate::support::people::{User, user};
use crate::support::{TestTable, canonical, embedded_only};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/infer/library.json");
const MODULE: &str = include_str!("../../infer/library.rs");
const KEYS: [&str; 6] =
    ["--partition-key", "pk", "--sort-key", "sk", "--index", "gsi1=gsi1pk,gsi1sk"];

fn library() -> Vec<Json> {
    let model: Json = serde_json::from_str(&std::fs::read_to_string(MODEL).unwrap()).unwrap();
    model["DataModel"][0]["TableData"].as_array().unwrap().clone()
}

fn lines(items: &[Json]) -> String {
    items.iter().map(|item| format!("{}\n", json!({ "Item": item }))).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn save(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, contents).unwrap();
    path.to_str().unwrap().to_owned()
}

fn infer(file: &str) -> std::process::Command {
    command(DYNASHARP, &[&["infer", file], &KEYS[..]].concat())
}

#[test]
fn every_kind_of_file_gives_the_same_module() {
    assert_eq!(prints(command(DYNASHARP, &["infer", MODEL])), MODULE);
    let (folder, items) = (tempfile::tempdir().unwrap(), library());
    let folder = folder.path();
    let scan = |items: &[Json]| {
        serde_json::to_string_pretty(
            &json!({ "Items": items, "Count": 1, "ConsumedCapacity": null }),
        )
        .unwrap()
    };
    let utf16 = Vec::from_iter(
        format!("\u{feff}{}", scan(&items)).encode_utf16().flat_map(u16::to_le_bytes),
    );
    let files = [
        save(folder, "dump", lines(&items)),
        save(folder, "windows", format!("\u{feff}\r\n{}", lines(&items).replace('\n', "\r\n\r\n"))),
        save(folder, "packed", gzip(&lines(&items))),
        save(folder, "pages", scan(&items[..2]) + &scan(&items[2..])),
        save(folder, "list", json!(items).to_string()),
        save(folder, "powershell", utf16),
    ];
    files.iter().for_each(|file| assert_eq!(prints(infer(file)), MODULE, "{file}"));

    let listed = |name| json!({ "dataFileS3Key": format!("AWSDynamoDB/1/data/{name}.json.gz") });
    save(
        folder,
        "export/1/manifest-files.json",
        format!("{}\n{}\n{}", listed("a"), listed("b"), listed("c")),
    );
    save(folder, "export/1/manifest-summary.json", "{}");
    save(folder, "export/1/data/a.json.gz", gzip(&lines(&items[..3])));
    save(folder, "export/1/data/b.json.gz", gzip(""));
    let export = folder.join("export");
    refuses(infer(export.to_str().unwrap()), &["lacks", "c.json.gz"]);
    save(folder, "export/1/data/c.json", lines(&items[3..]));
    assert_eq!(prints(infer(export.to_str().unwrap())), MODULE);
}

#[test]
fn a_file_that_cannot_be_read_is_told_why() {
    let (folder, good) = (tempfile::tempdir().unwrap(), lines(&library()));
    let file = |contents: &[u8]| save(folder.path(), "file", contents);
    let after_good = |line: &str| infer(&file(format!("{good}{line}\n{good}").as_bytes()));
    refuses(after_good(r#"{"Item": {"pk": {"S": "cut"#), &["line 6", "not JSON"]);
    refuses(after_good(r#"{"pk": "plain", "sk": "json"}"#), &["line 6", "DynamoDB JSON"]);
    refuses(after_good(r#"{"Item": {"pk": {"S": "alone"}}}"#), &["line 6", "lacks the key `sk`"]);
    refuses(
        after_good(
            r#"{"Metadata": {"WriteTimestampMicros": {"N": "1"}}, "Keys": {"pk": {"S": "a"}}}"#,
        ),
        &["incremental"],
    );
    refuses(
        after_good("{\"Items\": [\n{\"pk\": {\"S\": \"a\"}},\n{\"pk\": 1}]}"),
        &["line 8, item 2"],
    );
    refuses(infer(&file(&gzip(&good)[..200])), &["line"]);
    refuses(infer(&file(b"{\"pk\": {\"S\": \"\xe9\"}}")), &["line 1"]);
    refuses(infer(&file(b"")), &["no items"]);
    refuses(command(DYNASHARP, &["infer", &file(good.as_bytes())]), &["--partition-key"]);
    refuses(
        command(DYNASHARP, &["infer", &file(good.as_bytes()), "--partition-key", "pk"]),
        &["--sort-key"],
    );
    assert!(
        prints(command(DYNASHARP, &["infer", MODEL, "--sample", "2"]))
            .starts_with("// Inferred from a sample of 2 items.")
    );
}

async fn contents(table: &TestTable) -> Vec<String> {
    let mut items = Vec::from_iter(table.stored().await.iter().map(canonical));
    items.sort();
    items
}

#[tokio::test]
async fn a_dump_loads_whole_and_replaces_nothing_unless_told() {
    embedded_only!("the program is given the engine's credentials");
    let (from, to) = (TestTable::of::<User>().await, TestTable::of::<User>().await);
    let folder = tempfile::tempdir().unwrap();
    for id in 0..60 {
        from.create(&user(id, &format!("{id}\u{1b}\u{9b}@é"))).send().await.unwrap();
    }
    from.seed(r#"{"pk": {"S": "x"}, "sk": {"S": "y"}, "n": {"N": "0.10000000000000000000000000000000000001"}, "b": {"BS": ["AP8="]}}"#).await;
    let dumped = prints(on(&from, DYNASHARP, &["dump"]));
    assert!(
        dumped
            .lines()
            .all(|line| line.starts_with(r#"{"Item":{"#) && !line.contains(char::is_control))
    );
    let (head, tail) = dumped.split_at(dumped.match_indices('\n').nth(49).unwrap().0);

    let broken = save(
        folder.path(),
        "broken",
        format!("{head}\n{{\"pk\": {{\"N\": \"1\"}}, \"sk\": {{\"S\": \"y\"}}}}{tail}"),
    );
    refuses(
        on(&to, DYNASHARP, &["load", &broken]),
        &["line 51", "`pk` is N, not S", "50 items written"],
    );
    let dump = save(folder.path(), "dump", &dumped);
    assert!(
        prints(on(&to, DYNASHARP, &["load", &dump]))
            .starts_with("71 items written; 50 were in the table already")
    );
    assert_eq!(contents(&to).await, contents(&from).await);

    to.update(User::key(1_u32)).set(User::CREDIT, 5).send().await.unwrap();
    let changed = contents(&to).await;
    prints(on(&to, DYNASHARP, &["load", &dump]));
    assert_eq!(contents(&to).await, changed);
    refuses(on(&to, DYNASHARP, &["load", &broken, "--replace"]), &["line 51"]);
    assert_eq!(prints(on(&to, DYNASHARP, &["load", &dump, "--replace"])), "121 items written\n");
    assert_eq!(contents(&to).await, contents(&from).await);
    assert!(prints(on(&to, DYNASHARP, &["infer"])).contains("Declare its `unique` constraints"));
}

#[derive(dynasharp::DynamoEntity)]
struct Login {
    #[dynamo(partition_key)]
    id: String,
    #[dynamo(ttl)]
    until: jiff::Timestamp,
}

#[tokio::test]
async fn what_the_audit_will_find_is_in_a_comment() {
    embedded_only!("the program is given the engine's credentials");
    let table = TestTable::of::<Login>().await;
    for (id, until) in
        [("long ago", 1_000_000_000), ("never", 0), ("soon", table.clock.after(60).as_second())]
    {
        table
            .seed(&json!({ "id": { "S": id }, "until": { "N": until.to_string() } }).to_string())
            .await;
    }
    let module = prints(on(&table, DYNASHARP, &["infer", "--all"]));
    let audit = table
        .audit(&dynasharp::Schema::new().including::<Login>())
        .send()
        .await
        .unwrap()
        .to_string();
    assert!(module.contains(&format!("// audit: {}\n", audit.lines().nth(1).unwrap())), "{module}");
    assert!(module.contains("#[dynamo(ttl)]\n    pub until: Timestamp,"), "{module}");
}

#[test]
fn labels_in_keys_are_told_from_values() {
    let folder = tempfile::tempdir().unwrap();
    let cases: [(&[[&str; 3]], &str); 5] = [
        (
            &[["acme#USER#ann", "A", ""], ["zed#USER#bo", "A", ""]],
            r##""{pk_value}#USER#{user_id}""##,
        ),
        (
            &[["D#1", "OPEN#1", "OPEN"], ["D#1", "SHUT#2", "SHUT"]],
            r##"sort_key = "{state}#{sk_value}""##,
        ),
        (
            &[["user:ann", "2024-01-02T03:04:05Z", ""], ["user:bo", "2025-01-02T03:04:05Z", ""]],
            "pub sk: Timestamp",
        ),
        (&[["Bill-1", "Line-7", ""], ["Bill-2", "Line-8", ""]], r#""Bill-{bill_id}""#),
        (&[["ORDER#1", "A", "1"]], r#""ORDER#{order_id}""#),
    ];
    for (rows, expected) in cases {
        let items = rows.iter().map(|[pk, sk, state]| json!({ "pk": { "S": pk }, "sk": { "S": sk }, "state": { "S": state } }));
        let module = prints(infer(&save(folder.path(), "file", lines(&Vec::from_iter(items)))));
        assert!(module.contains(expected) && module.matches("pub struct").count() == 1, "{module}");
    }
}
