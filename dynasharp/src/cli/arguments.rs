//! The command line's grammar.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Creates, checks and evolves a DynamoDB table from the entities in this program.
///
/// Exits with 0 if all is in order, 2 if there are differences, and 1 on an error.
#[derive(Parser)]
#[command(about, name = "admin")]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) common: Common,
    /// The table that holds the claims of unique values, if this one does not
    #[arg(long, global = true, value_name = "TABLE")]
    pub(super) auxiliary_table: Option<String>,
}

/// Looks at a DynamoDB table, moves its items, and writes Rust entities for it.
#[derive(Parser)]
#[command(name = "dynasharp", version, long_about = None)]
pub(super) struct Standalone {
    #[command(subcommand)]
    pub(super) command: DataCommand,
    #[command(flatten)]
    pub(super) common: Common,
    /// Use this profile of the AWS configuration
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) profile: Option<String>,
}

#[derive(Args)]
pub(super) struct Common {
    /// The table's name or ARN
    #[arg(long, global = true)]
    pub(super) table: Option<String>,
    /// Use this region
    #[arg(long, global = true)]
    pub(super) region: Option<String>,
    /// Use this endpoint, such as an emulator's
    #[arg(long, global = true, value_name = "URL")]
    pub(super) endpoint_url: Option<String>,
    /// Give up after so many seconds, or a time such as 500ms, 10m or 2h
    #[arg(long, global = true, value_name = "TIME", value_parser = duration)]
    pub(super) timeout: Option<Duration>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = units
        .iter()
        .find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * scale));
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("expected a time above zero, such as 30, 500ms, 10m or 2h")
}

/// The commands that need no model.
#[derive(Subcommand)]
pub(super) enum DataCommand {
    /// Print a Rust module with an entity for each kind of item in the table, or in a file
    Infer(Infer),
    /// Print one item
    Get {
        /// The stored key's values; or, in a program with entities, an entity and its key's fields
        #[arg(required = true, allow_negative_numbers = true)]
        key: Vec<String>,
    },
    /// Print the items of one partition
    Query(Query),
    /// Print the table's items
    Scan {
        /// In a program with entities, only this one's
        entity: Option<String>,
        /// Print at most so many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Write every item to standard output, as the JSON lines of an S3 export
    Dump {
        /// Scan in so many segments side by side
        #[arg(long, value_name = "N", default_value_t = 8)]
        parallel: u32,
    },
    /// Add the items of a file to the table
    Load {
        /// A dump, an S3 export's folder, the output of `aws dynamodb scan` or a NoSQL Workbench model; - for standard input
        file: PathBuf,
        /// Replace the items that exist, which otherwise stay as they are
        #[arg(long)]
        replace: bool,
    },
}

#[derive(Args)]
pub(super) struct Query {
    /// The stored partition key; or, in a program with entities, an entity and its partition's fields
    #[arg(required = true, allow_negative_numbers = true)]
    pub(super) partition: Vec<String>,
    /// Read this index
    #[arg(long, value_name = "NAME")]
    pub(super) index: Option<String>,
    /// Only items whose stored sort key starts with this
    #[arg(long, value_name = "TEXT")]
    pub(super) begins_with: Option<String>,
    /// Start at the highest sort key
    #[arg(long)]
    pub(super) descending: bool,
    /// Print at most so many
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<usize>,
}

#[derive(Args)]
pub(super) struct Infer {
    /// A dump, an S3 export's folder, the output of `aws dynamodb scan` or a NoSQL Workbench model; - for standard input
    pub(super) file: Option<PathBuf>,
    /// Read so many items
    #[arg(long, value_name = "N", default_value_t = 10_000, conflicts_with = "all")]
    pub(super) sample: usize,
    /// Read every item, and hold them all in memory
    #[arg(long)]
    pub(super) all: bool,
    /// The attribute of the table's partition key, for a file that does not say
    #[arg(long, requires = "file", value_name = "ATTRIBUTE")]
    pub(super) partition_key: Option<String>,
    /// The attribute of the table's sort key
    #[arg(long, requires = "partition_key", value_name = "ATTRIBUTE")]
    pub(super) sort_key: Option<String>,
    /// A global index; may be repeated
    #[arg(long, requires = "file", value_name = "NAME=PARTITION[,SORT]")]
    pub(super) index: Vec<String>,
    /// The attribute of the table's TTL
    #[arg(long, requires = "file", value_name = "ATTRIBUTE")]
    pub(super) ttl: Option<String>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create the table unless it exists, and report its drift
    Create,
    /// Show how the table differs from the code, and change nothing
    Plan,
    /// Add what the table lacks, with a backfill where an index needs one
    Apply {
        /// Remove this global or vector index; may be repeated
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
    #[command(flatten)]
    Data(DataCommand),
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
