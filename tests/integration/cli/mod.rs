//! The `dynasharp` program and a user's own, as processes on the embedded engine.

mod files;
mod looking;

use std::process::{Command, Output, Stdio};

use crate::support::TestTable;

const DYNASHARP: &str = env!("CARGO_BIN_EXE_dynasharp-under-test");
const ADMIN: &str = env!("CARGO_BIN_EXE_admin-under-test");

/// With dummy credentials and no configuration of the machine's.
fn command(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).env_clear().envs([
        ("AWS_ACCESS_KEY_ID", "embedded"),
        ("AWS_SECRET_ACCESS_KEY", "embedded"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_CONFIG_FILE", "none"),
        ("AWS_SHARED_CREDENTIALS_FILE", "none"),
    ]);
    command
}

fn on(table: &TestTable, program: &str, arguments: &[&str]) -> Command {
    let mut command = command(program, arguments);
    command.args(["--table", table.name(), "--region", "us-east-1"]);
    command.args(["--endpoint-url", table.config.endpoint_url().unwrap()]);
    command
}

#[track_caller]
fn prints(mut command: Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn refuses(mut command: Command, parts: &[&str]) {
    let Output { status, stderr, .. } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(
        status.code() == Some(1) && parts.iter().all(|part| message.contains(part)),
        "{status}: {message}"
    );
}
