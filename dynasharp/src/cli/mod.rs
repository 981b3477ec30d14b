//! A command line for your schema: `create`, `plan`, `apply`, `audit`, `backfill` and `export`, and
//! all that the `dynasharp` program has: `get`, `query`, `scan`, `dump`, `load` and `infer`.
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
mod data;
mod design;
mod files;
mod infer;
mod keys;
mod load;
mod look;
mod print;
mod target;

use std::process::ExitCode;
use std::time::Duration;

use aws_types::SdkConfig;
use clap::Parser;

use self::arguments::{Arguments, Standalone};
use self::target::Target;
use crate::error::BoxError;
use crate::schema::Schema;

/// Runs the command that the process's arguments name. `table` is the default for `--table`.
/// `config` is awaited only by commands that make calls.
pub async fn run(table: &str, schema: Schema, config: impl Future<Output = SdkConfig>) -> ExitCode {
    let Arguments { command, mut common, auxiliary_table } = match parse() {
        Ok(arguments) => arguments,
        Err(code) => return code,
    };
    common.table.get_or_insert_with(|| table.to_owned());
    let timeout = common.timeout;
    finish(timeout, commands::run(command, Target { common, auxiliary_table, config }, &schema))
        .await
}

/// The `dynasharp` program.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let Standalone { command, common, profile } = match parse() {
        Ok(arguments) => arguments,
        Err(code) => return code,
    };
    let mut loader = aws_config::defaults(aws_config::BehaviorVersion::latest());
    loader = profile.into_iter().fold(loader, aws_config::ConfigLoader::profile_name);
    // Credentials can need the region too.
    loader = common
        .region
        .clone()
        .map(aws_config::Region::new)
        .into_iter()
        .fold(loader, aws_config::ConfigLoader::region);
    let timeout = common.timeout;
    let work =
        data::run(command, Target { common, auxiliary_table: None, config: loader.load() }, None);
    match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime.block_on(finish(timeout, work)),
        Err(error) => fail(&error),
    }
}

fn parse<P: Parser>() -> Result<P, ExitCode> {
    // Clap's own code for a usage error is the 2 that means differences here.
    P::try_parse()
        .map_err(|usage| ExitCode::from(u8::from(usage.print().is_err() || usage.use_stderr())))
}

/// `work` tells whether all is in order.
async fn finish(
    timeout: Option<Duration>,
    work: impl Future<Output = Result<bool, BoxError>>,
) -> ExitCode {
    let late = |_| Err("the time of --timeout has passed; what was done by then stays done".into());
    match tokio::time::timeout(timeout.unwrap_or(Duration::MAX), Box::pin(work))
        .await
        .unwrap_or_else(late)
    {
        Ok(is_clean) => ExitCode::from(if is_clean { 0 } else { 2 }),
        Err(error) if print::is_closed_pipe(&*error) => ExitCode::SUCCESS,
        Err(error) => fail(&*error),
    }
}

fn fail(error: &(dyn std::error::Error + 'static)) -> ExitCode {
    let causes = std::iter::successors(Some(error), |error| error.source());
    eprintln!(
        "error: {}",
        print::harmless(&causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    );
    ExitCode::FAILURE
}
