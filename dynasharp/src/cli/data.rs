//! The commands that need no schema.

use std::io::{BufWriter, Write};

use aws_types::SdkConfig;

use super::arguments::DataCommand;
use super::look::Look;
use super::print::{self, harmless, progress_bar};
use super::target::Target;
use super::{infer, load};
use crate::entity::Item;
use crate::error::BoxError;
use crate::ops::Table;
use crate::schema::Schema;

/// With a schema, entities can be named.
pub(super) async fn run(
    command: DataCommand,
    target: Target<impl Future<Output = SdkConfig>>,
    schema: Option<&Schema>,
) -> Result<bool, BoxError> {
    let as_json = target.common.json;
    let look = async |target: Target<_>| {
        let (table, design) = target.describe().await?;
        Ok::<_, BoxError>(Look { table, design, schema, as_json })
    };
    match command {
        DataCommand::Infer(options) => print::line(infer::run(options, target).await?.trim_end())?,
        DataCommand::Get { key } => return look(target).await?.get(&key).await,
        DataCommand::Query(query) => look(target).await?.query(query).await?,
        DataCommand::Scan { entity, limit } => look(target).await?.scan(entity, limit).await?,
        DataCommand::Dump { parallel } => dump(&target.describe().await?.0, parallel).await?,
        DataCommand::Load { file, replace } => {
            let (table, design) = target.describe().await?;
            let loaded = load::run(&table, design, file, replace).await?;
            print::line(&if as_json {
                serde_json::to_string(&loaded)?
            } else {
                loaded.to_string()
            })?;
        }
    }
    Ok(true)
}

async fn dump(table: &Table, segments: u32) -> Result<(), BoxError> {
    let mut items = table.scan::<Item>().consistent().parallel(segments).paced().stream();
    let (mut out, bar) =
        (BufWriter::with_capacity(1 << 16, std::io::stdout()), progress_bar(table).await);
    while let Some(item) = items.next().await {
        writeln!(out, "{{\"Item\":{}}}", harmless(&item?.to_json()?))?;
        bar.inc(1);
    }
    Ok(out.flush()?)
}
