//! Events as metrics. docs/observing.md lists them.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

use metrics::{Label, Unit, counter, describe_histogram, histogram};

use super::CommandEvent;

/// Names can come from input, as a table for each tenant does.
const MAX_NAMES: usize = 200;

fn bounded(name: &str) -> &'static str {
    static KNOWN: LazyLock<Mutex<HashSet<&'static str>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if !known.contains(name) && known.len() < MAX_NAMES {
        known.insert(name.to_owned().leak());
    }
    known.get(name).copied().unwrap_or("_OTHER")
}

pub(crate) fn describe() {
    describe_histogram!(
        "db.client.operation.duration",
        Unit::Seconds,
        "The time that a command took"
    );
}

pub(crate) fn record(event: &CommandEvent) {
    let labels = [
        ("db.system.name", Some("aws.dynamodb")),
        ("db.operation.name", Some(event.verb)),
        ("db.collection.name", event.table.as_deref().map(bounded)),
        ("dynasharp.index", event.index.map(bounded)),
        ("dynasharp.entity", event.entity),
    ];
    let labels: Vec<_> =
        labels.into_iter().filter_map(|(name, value)| Some(Label::new(name, value?))).collect();
    let with = |label: Option<Label>| Vec::from_iter(labels.iter().cloned().chain(label));
    let error = event.outcome.error_type().map(|kind| Label::new("error.type", kind));
    histogram!("db.client.operation.duration", with(error)).record(event.duration);
    histogram!("dynasharp.capacity", with(None)).record(event.capacity);
    if event.items_read + event.items_returned > 0 {
        histogram!("db.client.response.returned_rows", with(None))
            .record(event.items_returned as f64);
    }
    let counts = [
        ("dynasharp.requests", event.requests),
        ("dynasharp.retries", event.retries),
        ("dynasharp.hedges", event.hedges),
        ("dynasharp.replans", event.replans),
        ("dynasharp.throttles", event.throttles),
        ("dynasharp.items_read", event.items_read),
        ("dynasharp.search_bytes", event.search_bytes as u64),
    ];
    for (name, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
        counter!(name, with(None)).increment(count);
    }
    for reason in &event.throttling_reasons {
        counter!(
            "dynasharp.throttled_commands",
            with(Some(Label::new("dynasharp.reason", bounded(reason))))
        )
        .increment(1);
    }
}
