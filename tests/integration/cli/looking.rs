use std::io::{BufRead, BufReader};
use std::process::Stdio;

use dynasharp::prelude::*;
use serde_json::Value as Json;

use super::{ADMIN, DYNASHARP, command, on, prints, refuses};
use crate::support::{Sender, TestTable, embedded_only};

const HOSTILE: &str = "red\u{1b}[31m\u{9b}2J\u{202e}\r\nnext";

/// A table of the `admin` example's, with a customer and her orders.
async fn shop(orders: u32) -> TestTable {
    let table = TestTable::uncreated(Sender::Direct).await;
    prints(on(&table, ADMIN, &["create"]));
    let item =
        |sk: &str| Item::new().with("pk", "CUSTOMER#a$1b".to_owned())?.with("sk", sk.to_owned());
    let order = |number| {
        item(&format!("ORDER#{number:010}"))?
            .with("number", number)?
            .with("note", HOSTILE.to_owned())
    };
    let customer =
        item("PROFILE").and_then(|item| item.with("by_email_pk", "ann@example.com".to_owned()));
    let items = (1..=orders).map(order).chain([customer]).map(Result::unwrap);
    table.with_keys("pk", "sk").batch_write().put_all(items).send().await.unwrap();
    table
}

#[tokio::test]
async fn items_are_found_by_stored_keys_or_by_an_entitys_fields() {
    embedded_only!("the program is given the engine's credentials");
    let table = shop(3).await;
    let keys = |program, arguments: &[&str]| {
        let key = |line| {
            serde_json::from_str::<Json>(line).unwrap()["sk"]["S"]
                .as_str()
                .unwrap()
                .replace("ORDER#000000000", "")
        };
        Vec::from_iter(prints(on(&table, program, arguments)).lines().map(key)).join(" ")
    };
    assert_eq!(keys(DYNASHARP, &["get", "CUSTOMER#a$1b", "PROFILE"]), "PROFILE");
    assert_eq!(keys(DYNASHARP, &["query", "CUSTOMER#a$1b"]), "1 2 3 PROFILE");
    assert_eq!(
        keys(
            DYNASHARP,
            &["query", "CUSTOMER#a$1b", "--begins-with", "O", "--descending", "--limit", "2"]
        ),
        "3 2"
    );
    assert_eq!(keys(DYNASHARP, &["query", "ann@example.com", "--index", "by_email"]), "PROFILE");
    assert_eq!(keys(DYNASHARP, &["scan"]).len(), "1 2 3 PROFILE".len());

    assert_eq!(keys(ADMIN, &["get", "Order", "a#b", "2"]), "2");
    assert_eq!(keys(ADMIN, &["get", "Item", "CUSTOMER#a$1b", "PROFILE"]), "PROFILE");
    assert_eq!(keys(ADMIN, &["query", "Order", "a#b"]), "1 2 3");
    assert_eq!(
        keys(ADMIN, &["query", "Customer", "Ann@Example.com", "--index", "by_email"]),
        "PROFILE"
    );
    assert_eq!(keys(ADMIN, &["scan", "Customer"]), "PROFILE");
    assert_eq!(on(&table, ADMIN, &["get", "Order", "a#b", "9"]).status().unwrap().code(), Some(2));

    refuses(on(&table, ADMIN, &["get", "Order", "a#b"]), &["`customer_id`, `number`"]);
    refuses(on(&table, ADMIN, &["get", "Order", "a#b", "two"]), &["number", "integer"]);
    refuses(on(&table, ADMIN, &["scan", "Odrer"]), &["`Customer`, `Order`"]);
    refuses(on(&table, DYNASHARP, &["query", "a", "--index", "\u{1b}x"]), &["no index `\\u001bx`"]);
    refuses(command(DYNASHARP, &["scan"]), &["--table"]);
}

#[tokio::test]
async fn stored_text_sends_no_control_codes_to_a_pipe_or_a_terminal() {
    embedded_only!("the program is given the engine's credentials");
    let table = shop(2).await;
    let is_harmless = |text: &str| !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']);
    let piped = prints(on(&table, ADMIN, &["get", "Order", "a#b", "1"]));
    assert!(is_harmless(&piped));
    assert_eq!(serde_json::from_str::<Json>(&piped).unwrap()["note"]["S"], HOSTILE);

    #[cfg(target_os = "linux")]
    {
        use std::io::Read;

        let size = nix::pty::Winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
        let terminal = nix::pty::openpty(&size, None).unwrap();
        assert!(
            on(&table, ADMIN, &["query", "Order", "a#b"])
                .stdout(terminal.slave)
                .status()
                .unwrap()
                .success()
        );
        let mut shown = vec![0; 4096];
        let len = std::fs::File::from(terminal.master).read(&mut shown).unwrap();
        let shown = String::from_utf8(shown[..len].to_vec()).unwrap();
        let rows =
            Vec::from_iter(shown.lines().map(|line| Vec::from_iter(line.split_whitespace())));
        assert!(is_harmless(&shown) && rows.len() == 3, "{shown}");
        assert_eq!(
            (&rows[0][..], rows[2][1]),
            (&["pk", "sk", "note", "number"][..], "ORDER#0000000002")
        );
    }
}

#[tokio::test]
async fn a_closed_pipe_ends_it_quietly() {
    embedded_only!("the program is given the engine's credentials");
    let table = shop(2000).await;
    for verb in ["scan", "dump"] {
        let mut child = on(&table, DYNASHARP, &[verb])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]), "{verb}");
    }
}

#[test]
fn a_timeout_ends_the_wait_for_a_silent_server() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    for (program, verb) in [(DYNASHARP, "scan"), (ADMIN, "plan")] {
        let arguments = [
            verb,
            "--table",
            "Shop",
            "--region",
            "us-east-1",
            "--endpoint-url",
            &url,
            "--timeout",
            "200ms",
        ];
        refuses(command(program, &arguments), &["--timeout"]);
    }
}

#[tokio::test]
async fn a_closed_pipe_does_not_hide_differences() {
    embedded_only!("the program is given the engine's credentials");
    let (table, (reader, writer)) =
        (TestTable::uncreated(Sender::Direct).await, std::io::pipe().unwrap());
    drop(reader);
    assert_eq!(on(&table, ADMIN, &["plan"]).stdout(writer).status().unwrap().code(), Some(2));
}
