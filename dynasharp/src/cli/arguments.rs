//! The command line's grammar.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Creates, checks and evolves a DynamoDB table from the entities in this program.
///
/// Exits with 0 if all is in order, 2 if there are differences, and 1 on an error.
#[derive(Parser)]
#[command(about, name = "admin")]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
    /// The table's name or ARN, in place of the program's own
    #[arg(long, global = true)]
    pub(super) table: Option<String>,
    /// The table that holds the claims of unique values, if this one does not
    #[arg(long, global = true, value_name = "TABLE")]
    pub(super) auxiliary_table: Option<String>,
    /// Use this endpoint, such as an emulator's
    #[arg(long, global = true, value_name = "URL")]
    pub(super) endpoint_url: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create the table unless it exists, and report its drift
    Create,
    /// Show how the table differs from the code, and change nothing
    Plan,
    /// Add what the table lacks, with a backfill where an index needs one
    Apply {
        /// Remove this global index; may be repeated
        #[arg(long, value_name = "NAME")]
        remove_index: Vec<String>,
        /// Remove without asking
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Read every item, and report those that do not fit the code
    Audit {
        /// Read at most so many items a second
        #[arg(long, value_name = "ITEMS")]
        rate_limit: Option<u32>,
        /// Scan in so many segments side by side
        #[arg(long, value_name = "N")]
        parallel: Option<u32>,
    },
    /// Write the index keys that items lack, and report stale ones
    Backfill {
        /// Also change and remove this index's stale keys; may be repeated
        #[arg(long, value_name = "INDEX")]
        rewrite: Vec<String>,
        /// Only count what would be repaired
        #[arg(long)]
        dry_run: bool,
        /// Do only this segment, from 0, of --total-segments
        #[arg(long, requires = "total_segments", conflicts_with = "parallel", value_name = "I")]
        segment: Option<u32>,
        /// The number of machines that share the work
        #[arg(long, requires = "segment", value_name = "N")]
        total_segments: Option<u32>,
        #[command(flatten)]
        pace: Pace,
    },
    /// Print the table's definition
    Export {
        /// The format
        format: Format,
    },
}

#[derive(Args)]
pub(super) struct Pace {
    /// Read at most so many items a second
    #[arg(long, value_name = "ITEMS")]
    pub(super) rate_limit: Option<u32>,
    /// Scan in so many segments side by side
    #[arg(long, value_name = "N")]
    pub(super) parallel: Option<u32>,
    /// Keep progress in this file, which holds keys, and resume from it
    #[arg(long, value_name = "FILE")]
    pub(super) checkpoint: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Cloudformation,
    Terraform,
    CliJson,
    Markdown,
    Snapshot,
}
