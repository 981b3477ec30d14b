//! A command line for your schema: `create`, `plan`, `apply`, `audit`, `backfill` and `export`.
//!
//! The entities live in your code, so the binary is yours:
//!
//! ```no_run
//! # use dynasharp::prelude::*;
//! # #[derive(DynamoEntity)] struct Shop { #[dynamo(partition_key)] id: String }
//! #[tokio::main]
//! async fn main() -> std::process::ExitCode {
//!     let config = aws_config::load_defaults(aws_config::BehaviorVersion::latest());
//!     dynasharp::cli::run("Shop", Schema::new().including::<Shop>(), config).await
//! }
//! ```
//!
//! It exits with 0 if all is in order, 2 if it found differences, and 1 on an error.

mod arguments;
mod commands;

use std::io::Write;
use std::process::ExitCode;

use aws_types::SdkConfig;
use clap::Parser;

use crate::schema::Schema;

/// Runs the command that the process's arguments name. `table` is the default for `--table`.
/// `config` is awaited only by commands that make calls.
pub async fn run(table: &str, schema: Schema, config: impl Future<Output = SdkConfig>) -> ExitCode {
    let arguments = match arguments::Arguments::try_parse() {
        Ok(arguments) => arguments,
        // Clap's own code for a usage error is the 2 that means differences here.
        Err(usage) => {
            return if usage.print().is_err() || usage.use_stderr() {
                ExitCode::FAILURE
            } else {
                ExitCode::SUCCESS
            };
        }
    };
    let json = arguments.json;
    let printed =
        Box::pin(commands::run(arguments, table, &schema, config)).await.and_then(|output| {
            let text = if json { output.json } else { output.text };
            writeln!(std::io::stdout(), "{}", text.trim_end())?;
            Ok(output.is_clean)
        });
    match printed {
        Ok(is_clean) => ExitCode::from(if is_clean { 0 } else { 2 }),
        Err(error) => {
            let causes = std::iter::successors(Some(&*error as &dyn std::error::Error), |error| {
                error.source()
            });
            eprintln!("error: {}", causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
            ExitCode::FAILURE
        }
    }
}
