//! The files that hold items: dumps, S3 exports, the output of `aws dynamodb scan` and Workbench models.

mod export;
mod values;
mod workbench;

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use self::values::Value;
use super::design::Design;
use crate::entity::Item;
use crate::error::BoxError;

const GZIP: &[u8] = &[0x1f, 0x8b];

/// Where an item is.
pub(super) struct Place<'a> {
    file: &'a Path,
    line: usize,
    /// Its number, where a line can have several.
    item: Option<usize>,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file.display(), self.line)?;
        self.item.iter().try_for_each(|number| write!(f, ", item {number}"))
    }
}

/// Takes an item, and tells whether to go on. Its error is given the item's place.
type Take<'a> = &'a mut dyn FnMut(Item, &Place<'_>) -> Result<bool, BoxError>;

#[derive(Default)]
pub(super) struct Contents {
    /// Only a Workbench model has one.
    pub(super) design: Option<Design>,
    /// Whether the items are surely not all of their table's.
    pub(super) is_partial: bool,
}

/// Passes each item to `take`. `table` chooses among a model's tables.
pub(super) fn read(path: &Path, table: Option<&str>, take: Take<'_>) -> Result<Contents, BoxError> {
    let files = if path.is_dir() { export::data_files(path)? } else { vec![path.to_owned()] };
    let mut reading = Reading { table, take, contents: Contents::default(), is_stopped: false };
    for file in &files {
        let mut values =
            values::of(open(file).map_err(|error| format!("{}: {error}", file.display()))?);
        while !reading.is_stopped
            && let Some(value) = values.next()
        {
            let at = |line| Place { file, line, item: None };
            reading
                .value(file, &value.map_err(|(line, error)| format!("{}: {error}", at(line)))?)?;
        }
    }
    Ok(Contents {
        is_partial: reading.contents.is_partial || reading.is_stopped,
        ..reading.contents
    })
}

fn open(path: &Path) -> std::io::Result<impl Read + use<>> {
    let input: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    let mut input = BufReader::new(input);
    let input: Box<dyn Read> = match input.fill_buf()?.starts_with(GZIP) {
        true => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        false => Box::new(input),
    };
    // PowerShell redirects as UTF-16. Bad UTF-8 passes through, to be refused and not replaced.
    Ok(encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input))
}

/// What holds several items, or no whole one.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Document<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    data_model: Option<Vec<workbench::Table<'a>>>,
    last_evaluated_key: Option<serde::de::IgnoredAny>,
    next_token: Option<serde::de::IgnoredAny>,
    keys: Option<serde::de::IgnoredAny>,
}

struct Reading<'a> {
    table: Option<&'a str>,
    take: Take<'a>,
    contents: Contents,
    is_stopped: bool,
}

impl Reading<'_> {
    fn value(&mut self, file: &Path, Value { json, line }: &Value) -> Result<(), BoxError> {
        let (json, place) = (json.get(), Place { file, line: *line, item: None });
        let not_an_item = match Item::from_json(json) {
            Ok(item) => return self.pass(Ok(item), &place),
            Err(error) => error,
        };
        let document = match json.starts_with('[') {
            true => serde_json::from_str(json).map(|items| Document {
                items,
                data_model: None,
                last_evaluated_key: None,
                next_token: None,
                keys: None,
            }),
            false => serde_json::from_str::<Document<'_>>(json),
        };
        let mut items = match document {
            Ok(Document { items: Some(items), last_evaluated_key, next_token, .. }) => {
                self.contents.is_partial = last_evaluated_key.or(next_token).is_some();
                items
            }
            Ok(Document { data_model: Some(tables), .. }) => {
                let (design, items) = workbench::choose(tables, self.table)
                    .map_err(|error| format!("{place}: {error}"))?;
                self.contents.design = Some(design);
                items
            }
            Ok(Document { keys: Some(_), .. }) if json.contains("\"WriteTimestampMicros\"") => {
                return self.pass(Err("this is an incremental export, which holds changes; use a full one".into()), &place);
            }
            Err(error) if json.contains("\"DataModel\"") => {
                return self.pass(Err(format!("the model cannot be read: {error}").into()), &place);
            }
            _ => return self.pass(Err(not_an_item.into()), &place),
        };
        // The items borrow from the text, so in the order of their addresses each line break is counted once.
        items.sort_by_key(|item| item.get().as_ptr());
        let (mut line, mut counted) = (*line, 0);
        for (number, item) in (1..).zip(items) {
            let start = item.get().as_ptr().addr() - json.as_ptr().addr();
            (line, counted) = (line + json[counted..start].matches('\n').count(), start);
            self.pass(
                Item::from_json(item.get()).map_err(Into::into),
                &Place { file, line, item: Some(number) },
            )?;
        }
        Ok(())
    }

    fn pass(&mut self, item: Result<Item, BoxError>, place: &Place<'_>) -> Result<(), BoxError> {
        if !self.is_stopped {
            let goes_on = item.and_then(|item| (self.take)(item, place));
            self.is_stopped = !goes_on.map_err(|error| {
                let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
                format!("{place}: {error}{cause}")
            })?;
        }
        Ok(())
    }
}
