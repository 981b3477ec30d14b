//! `load`.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::design::Design;
use super::{files, print};
use crate::entity::{Item, MAX_ITEM_SIZE};
use crate::error::{BoxError, ErrorKind, Result};
use crate::ops::Table;
use crate::ops::pace::Pace;
use crate::value::dynamic::item_size;

const READ_AHEAD: usize = 256;
const CONCURRENT_CREATES: usize = 128;
/// How often a create is sent again for want of an answer.
const MAX_LOSSES: u32 = 8;

#[derive(Default, serde::Serialize)]
pub(super) struct Loaded {
    written: u64,
    /// Items that the table had already.
    kept: u64,
}

impl fmt::Display for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} items written", self.written)?;
        match self.kept {
            0 => Ok(()),
            kept => write!(
                f,
                "; {kept} were in the table already, and stay as they are without --replace"
            ),
        }
    }
}

/// A batch would fail whole, and name no line.
fn check(design: &Design, item: &Item) -> Result<(), String> {
    design.check_key(item)?;
    let misfit = design.indexes.iter().find_map(|index| index.key.misfit(item));
    let too_large = (item_size(item) > MAX_ITEM_SIZE).then(|| "the item is over 400 KB".to_owned());
    misfit.or(too_large).map_or(Ok(()), Err)
}

/// Every item before a bad one is written, and none after it.
pub(super) async fn run(
    table: &Table,
    design: Design,
    file: PathBuf,
    replaces: bool,
) -> Result<Loaded, BoxError> {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(READ_AHEAD);
    let name = crate::schema::bare_name(table.name()).to_owned();
    // A thread of its own, since a pipe can keep it waiting while replies are due.
    let reader = std::thread::spawn(move || {
        files::read(&file, Some(&name), &mut |item, place| {
            check(&design, &item)?;
            Ok(sender.blocking_send((item, place.to_string())).is_ok())
        })
    });
    let (bar, mut loaded) = (print::counter(None), Loaded::default());
    let items = stream::poll_fn(move |context| receiver.poll_recv(context)).inspect(|_| bar.inc(1));
    if replaces {
        let items = items.map(|(item, _)| item).inspect(|_| loaded.written += 1);
        table.batch_write().put_stream(items).send().await?;
    } else {
        let pace = &Pace::new(None);
        let creates = items.map(|(item, place)| async move {
            create(table, &item, pace).await.map_err(|error| format!("{place}: {error}"))
        });
        let mut creates = creates.buffer_unordered(CONCURRENT_CREATES);
        while let Some(is_new) = creates.next().await {
            *(if is_new? { &mut loaded.written } else { &mut loaded.kept }) += 1;
        }
    }
    match reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
        Ok(_) => Ok(loaded),
        Err(error) => Err(format!("{error}\nbefore that: {loaded}").into()),
    }
}

/// Tells whether the item is new.
async fn create(table: &Table, item: &Item, pace: &Arc<Pace>) -> Result<bool> {
    let mut losses = 0;
    loop {
        match table.create(item).paced(pace).send().await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown && losses < MAX_LOSSES => {
                losses += 1;
                tokio::time::sleep(crate::ops::write::after_races(losses)).await;
            }
            outcome => return outcome.map(|()| true),
        }
    }
}
