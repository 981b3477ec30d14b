//! One command's span, and its event in the making.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Poll;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::time::Instant;
use tracing::Span;
use tracing::field::Empty;

use super::{CommandEvent, CommandOutcome};
use crate::error::{Error, Result};

pub(crate) type Observer = Arc<dyn Fn(&CommandEvent) + Send + Sync>;

/// What a command is about.
#[derive(Clone, Copy, Default)]
pub(crate) struct Subject<'a> {
    pub(crate) verb: &'static str,
    pub(crate) table: Option<&'a str>,
    pub(crate) index: Option<&'static str>,
    pub(crate) entity: Option<&'static str>,
}

/// What all requests of one command report to.
pub(crate) struct Watch {
    pub(crate) span: Span,
    observers: Vec<Observer>,
    started: Instant,
    event: Mutex<CommandEvent>,
    /// The `Date` header of its first reply that has one.
    pub(crate) date: OnceLock<String>,
}

impl Watch {
    pub(crate) fn event(&self) -> MutexGuard<'_, CommandEvent> {
        self.event.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_observers(&self) -> bool {
        !self.observers.is_empty()
    }

    pub(crate) fn note_throttling(&self, error: Option<&Error>) {
        let mut event = self.event();
        event.throttles += 1;
        for reason in error
            .iter()
            .flat_map(|error| error.throttling_reasons())
            .filter_map(|found| found.reason())
        {
            if !event.throttling_reasons.iter().any(|known| known == reason) {
                event.throttling_reasons.push(reason.to_owned());
            }
        }
    }

    /// Names the table of a transaction, if all its steps are on one.
    pub(crate) fn note_tables<'a>(&self, mut tables: impl Iterator<Item = &'a str>) {
        let table = tables.next().filter(|first| tables.all(|table| table == *first));
        self.span.record("db.collection.name", table);
        self.event().table = table.map(str::to_owned);
    }
}

/// A running command, which reports when it is dropped. It is empty if nobody watches, or if it is part
/// of another.
#[derive(Default)]
pub(crate) struct Command(Option<Arc<Watch>>);

impl Command {
    /// With `is_needed`, it has a watch in any case.
    #[inline]
    pub(crate) fn begin(observers: &[Observer], subject: Subject<'_>, is_needed: bool) -> Self {
        let Subject { verb, table, index, entity } = subject;
        let span = tracing::info_span!(
            "dynasharp",
            otel.name = %format_args!("{verb} {}", entity.or(table).unwrap_or("items")),
            db.system.name = "aws.dynamodb",
            db.operation.name = verb,
            db.collection.name = table,
            dynasharp.index = index,
            dynasharp.entity = entity,
            dynasharp.requests = Empty,
            error.type = Empty,
        );
        Self((is_needed || !observers.is_empty() || !span.is_disabled()).then(|| {
            let event = CommandEvent {
                verb,
                table: table.map(str::to_owned),
                index,
                entity,
                ..<_>::default()
            };
            let (observers, started) = (observers.to_vec(), Instant::now());
            Arc::new(Watch {
                span,
                observers,
                started,
                event: Mutex::new(event),
                date: OnceLock::new(),
            })
        }))
    }

    #[inline]
    pub(crate) fn watch(&self) -> Option<&Arc<Watch>> {
        self.0.as_ref()
    }

    #[inline]
    pub(crate) fn set_outcome(&self, outcome: CommandOutcome) {
        self.0.iter().for_each(|watch| watch.event().outcome = outcome);
    }

    #[inline(always)]
    pub(crate) fn end<T>(self, result: Result<T>) -> Result<T> {
        self.end_with(result, |_| 0)
    }

    /// `count` gives the number of items in its result.
    #[inline(always)]
    pub(crate) fn end_with<T>(
        self,
        result: Result<T>,
        count: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        if let Some(watch) = &self.0 {
            let mut event = watch.event();
            event.outcome = result
                .as_ref()
                .map_or_else(|error| CommandOutcome::Failed(error.kind()), |_| CommandOutcome::Ok);
            event.items_returned = result.as_ref().map_or(0, count) as u64;
        }
        result
    }

    /// The command ends with the stream.
    pub(crate) fn follow<'a, T: 'a>(
        self,
        mut items: BoxStream<'a, Result<T>>,
        is_item: fn(&T) -> bool,
    ) -> BoxStream<'a, Result<T>> {
        if self.0.is_none() {
            return items;
        }
        let mut command = self;
        let next = stream::poll_fn(move |context| {
            let next = std::task::ready!(items.poll_next_unpin(context));
            if let Some(mut event) = command.0.as_ref().map(|watch| watch.event()) {
                match &next {
                    Some(Ok(item)) => event.items_returned += u64::from(is_item(item)),
                    Some(Err(error)) => event.outcome = CommandOutcome::Failed(error.kind()),
                    None if event.outcome == CommandOutcome::Dropped => {
                        event.outcome = CommandOutcome::Ok
                    }
                    None => {}
                }
            }
            if next.is_none() {
                command = Self::default();
            }
            Poll::Ready(next)
        });
        next.boxed()
    }

    #[cold]
    fn report(watch: &Watch) {
        let event = CommandEvent {
            duration: watch.started.elapsed(),
            ..std::mem::take(&mut *watch.event())
        };
        if !watch.span.is_disabled() {
            watch
                .span
                .record("dynasharp.requests", event.requests)
                .record("error.type", event.outcome.error_type());
        }
        // A second panic would end the process.
        if !std::thread::panicking() {
            watch.observers.iter().for_each(|observer| observer(&event));
        }
    }
}

impl Drop for Command {
    #[inline]
    fn drop(&mut self) {
        self.0.as_deref().into_iter().for_each(Self::report);
    }
}
