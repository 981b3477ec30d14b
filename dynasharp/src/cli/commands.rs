//! What each command does and prints.

use std::io::IsTerminal;
use std::path::Path;

use aws_types::SdkConfig;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::arguments::{Arguments, Command, Format, Pace};
use crate::admin::{Audit, Backfill, BackfillCheckpoint, Findings};
use crate::error::BoxError;
use crate::ops::{Client, Table};
use crate::schema::Schema;

pub(super) struct Output {
    pub(super) text: String,
    pub(super) json: String,
    pub(super) is_clean: bool,
}

fn output(
    text: impl ToString,
    json: &impl serde::Serialize,
    is_clean: bool,
) -> Result<Output, BoxError> {
    Ok(Output { text: text.to_string(), json: serde_json::to_string_pretty(json)?, is_clean })
}

pub(super) async fn run(
    arguments: Arguments,
    table: &str,
    schema: &Schema,
    config: impl Future<Output = SdkConfig>,
) -> Result<Output, BoxError> {
    let name = arguments.table.as_deref().unwrap_or(table);
    let open = async {
        let mut config = config.await.into_builder();
        if let Some(url) = arguments.endpoint_url {
            // Marked as the program's own choice, or an endpoint variable would win over it.
            config
                .set_endpoint_url(Some(url))
                .insert_origin("endpoint_url", aws_types::origin::Origin::shared_config());
        }
        let client = Client::new(&config.build());
        let auxiliary = arguments.auxiliary_table.map(|name| client.table(name));
        auxiliary.into_iter().fold(client.table(name), |table, other| table.auxiliary_table(other))
    };
    match arguments.command {
        Command::Export { format } => export(schema, name, format),
        Command::Create => {
            let outcome = open
                .await
                .create_table()
                .schema(schema)
                .if_not_exists()
                .wait_until_active()
                .send()
                .await?;
            let drift: Vec<_> = outcome.drift.iter().map(ToString::to_string).collect();
            let first =
                format!("table `{name}` {}", if outcome.created { "created" } else { "exists" });
            let json = json!({ "created": outcome.created, "time_to_live_enabled": outcome.time_to_live_enabled, "drift": drift });
            output([&[first], &drift[..]].concat().join("\n! "), &json, drift.is_empty())
        }
        Command::Plan => {
            let plan = open.await.plan(schema).await?;
            output(&plan, &plan, plan.is_empty())
        }
        Command::Apply { remove_index, yes, pace } => {
            if !yes && !remove_index.is_empty() {
                confirm(&format!(
                    "Remove the index `{}` from table `{name}`?",
                    remove_index.join("`, `")
                ))?;
            }
            let table = open.await;
            let backfill = paced(table.backfill(schema), pace, progress_bar(&table).await)?;
            let apply = remove_index
                .into_iter()
                .fold(table.apply(schema), crate::admin::Apply::remove_index);
            let applied = apply.backfill(|_| backfill).send().await?;
            let lines: Vec<_> = applied
                .backfill
                .iter()
                .map(|report| format!("backfill: {report}"))
                .chain(applied.changes.clone())
                .collect();
            output(
                if lines.is_empty() { "nothing to apply".to_owned() } else { lines.join("\n") },
                &applied,
                true,
            )
        }
        Command::Audit { rate_limit, parallel } => {
            let table = open.await;
            let bar = progress_bar(&table).await;
            let audit =
                table.audit(schema).on_progress(move |report| bar.set_position(report.scanned));
            let audit = rate_limit.into_iter().fold(audit, Audit::rate_limit);
            let report = parallel.into_iter().fold(audit, Audit::parallel).send().await?;
            let samples: Result<String, BoxError> =
                report.findings().map(|(kind, findings)| samples(kind, findings)).collect();
            output(format!("{report}{}", samples?), &report, report.is_clean())
        }
        Command::Backfill { rewrite, dry_run, segment, total_segments, pace } => {
            if dry_run && pace.checkpoint.is_some() {
                return Err("a dry run takes no --checkpoint, since a real run would skip what it had passed".into());
            }
            let table = open.await;
            let mut backfill = paced(table.backfill(schema), pace, progress_bar(&table).await)?;
            backfill = rewrite.into_iter().fold(backfill, Backfill::rewrite);
            if let Some((index, total)) = segment.zip(total_segments) {
                backfill = backfill.segment(index, total);
            }
            let report = if dry_run { backfill.dry_run() } else { backfill }.send().await?;
            let text = format!(
                "{}{report}{}{}{}",
                if dry_run { "dry run: " } else { "" },
                samples("are beyond repair", &report.unrepairable)?,
                samples("are duplicates", &report.duplicates)?,
                samples("keep stale keys", &report.left_stale)?
            );
            output(
                text,
                &report,
                report.unrepairable.count + report.duplicates.count + report.left_stale.count == 0
                    && !(dry_run && report.repaired > 0),
            )
        }
    }
}

fn export(schema: &Schema, table: &str, format: Format) -> Result<Output, BoxError> {
    let text = match format {
        Format::Cloudformation => schema.to_cloudformation(table),
        Format::Terraform => schema.to_terraform(table),
        Format::CliJson => schema.to_cli_json(table),
        Format::Markdown => schema.to_markdown(table),
        Format::Snapshot => schema.to_snapshot(),
    }?;
    let json = if matches!(format, Format::Terraform | Format::Markdown) {
        serde_json::to_string(&text)?
    } else {
        text.clone()
    };
    Ok(Output { text, json, is_clean: true })
}

fn samples(kind: &str, findings: &Findings) -> Result<String, BoxError> {
    let keys = findings
        .sample_keys
        .iter()
        .map(|key| key.to_json().map(|json| format!("\n  {json}")))
        .collect::<Result<String, _>>()?;
    Ok(if keys.is_empty() { keys } else { format!("\nkeys of items that {kind}:{keys}") })
}

fn confirm(question: &str) -> Result<(), BoxError> {
    if !std::io::stdin().is_terminal() {
        return Err("there is no terminal to ask on; pass --yes to remove an index".into());
    }
    eprint!("{question} Type `yes` to go on: ");
    let answer = std::io::stdin().lines().next().transpose()?;
    if answer.as_deref().map(str::trim) == Some("yes") {
        Ok(())
    } else {
        Err("nothing was changed".into())
    }
}

/// Drawn only on a terminal. DynamoDB's item count is up to six hours old, so it is an estimate.
async fn progress_bar(table: &Table) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    let estimate = if bar.is_hidden() {
        None
    } else {
        table.describe().await.ok().and_then(|table| table.item_count)
    };
    let template =
        match estimate.and_then(|count| u64::try_from(count).ok()).filter(|count| *count > 0) {
            Some(count) => {
                bar.set_length(count);
                "{wide_bar} {human_pos} of about {human_len} items, {elapsed}"
            }
            None => "{spinner} {human_pos} items, {elapsed}",
        };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
}

fn paced(
    mut backfill: Backfill<'static>,
    pace: Pace,
    bar: ProgressBar,
) -> Result<Backfill<'static>, BoxError> {
    backfill = pace.rate_limit.into_iter().fold(backfill, Backfill::rate_limit);
    backfill = pace.parallel.into_iter().fold(backfill, Backfill::parallel);
    if let Some(path) = pace.checkpoint.as_ref().filter(|path| path.exists()) {
        backfill = backfill.resume(BackfillCheckpoint::from_plain(
            std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').trim(),
        )?);
    }
    Ok(backfill.on_progress(move |report| {
        bar.set_position(report.scanned);
        if let Some(Err(error)) =
            pace.checkpoint.as_ref().map(|path| keep(path, report.checkpoint.as_ref()))
        {
            bar.suspend(|| eprintln!("warning: the checkpoint was not saved: {error}"));
        }
    }))
}

fn keep(path: &Path, checkpoint: Option<&BackfillCheckpoint>) -> std::io::Result<()> {
    let Some(checkpoint) = checkpoint else {
        return if path.exists() { std::fs::remove_file(path) } else { Ok(()) };
    };
    // Renaming never leaves half a file.
    let draft = path.with_added_extension("new");
    std::fs::write(&draft, checkpoint.to_plain()).and_then(|()| std::fs::rename(draft, path))
}
