//! The commands that need a schema.

use std::io::IsTerminal;
use std::path::Path;

use aws_types::SdkConfig;
use indicatif::ProgressBar;
use serde_json::json;

use super::arguments::{Command, Format, Pace};
use super::print::{self, progress_bar};
use super::target::Target;
use crate::admin::{Audit, Backfill, BackfillCheckpoint, Findings};
use crate::error::BoxError;
use crate::schema::Schema;

struct Output {
    text: String,
    json: String,
    is_clean: bool,
}

fn output(
    text: impl ToString,
    json: &impl serde::Serialize,
    is_clean: bool,
) -> Result<Output, BoxError> {
    Ok(Output { text: text.to_string(), json: serde_json::to_string_pretty(json)?, is_clean })
}

pub(super) async fn run(
    command: Command,
    target: Target<impl Future<Output = SdkConfig>>,
    schema: &Schema,
) -> Result<bool, BoxError> {
    let (name, as_json) = (&target.common.table.clone().unwrap_or_default(), target.common.json);
    let Output { text, json, is_clean } = match command {
        Command::Data(command) => return super::data::run(command, target, Some(schema)).await,
        Command::Export { format } => export(schema, name, format),
        Command::Create => {
            let outcome = target
                .open()
                .await?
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
            let plan = target.open().await?.plan(schema).await?;
            output(&plan, &plan, plan.is_empty())
        }
        Command::Apply { remove_index, yes, pace } => {
            if !yes && !remove_index.is_empty() {
                confirm(&format!(
                    "Remove the index `{}` from table `{name}`?",
                    remove_index.join("`, `")
                ))?;
            }
            let table = target.open().await?;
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
            let table = target.open().await?;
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
            let table = target.open().await?;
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
    }?;
    match print::line(if as_json { &json } else { &text }.trim_end()) {
        // The verdict stands though nobody reads the text.
        Err(error) if !print::is_closed_pipe(&error) => Err(error.into()),
        _ => Ok(is_clean),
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
