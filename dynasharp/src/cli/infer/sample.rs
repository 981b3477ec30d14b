//! The items to go by.

use std::collections::BTreeMap;
use std::path::Path;

use aws_types::SdkConfig;
use futures_util::{StreamExt, TryStreamExt};

use crate::cli::arguments::Infer;
use crate::cli::design::{Design, IndexDesign};
use crate::cli::target::Target;
use crate::cli::{files, print};
use crate::entity::Item;
use crate::error::BoxError;
use crate::key::KeyValue;
use crate::schema::KeyLayout;
use crate::value::AttributeType;

/// A sample from several segments is spread over the table.
const SEGMENTS: u32 = 8;

pub(super) struct Sample {
    /// Its keys have the types that the items give them.
    pub(super) design: Design,
    /// In the order of their keys, so that equal tables give equal code.
    pub(super) items: Vec<Item>,
    pub(super) is_partial: bool,
}

impl Sample {
    /// Of items with one key, as a model's facets have, the last counts.
    fn new(
        mut design: Design,
        items: Vec<(Item, String)>,
        is_partial: bool,
    ) -> Result<Self, BoxError> {
        let keys = design.indexes.iter_mut().map(|index| &mut index.key).chain([&mut design.key]);
        for (name, tag) in keys.flat_map(|key| key.partition.iter_mut().chain(&mut key.sort)) {
            *tag = tag
                .or_else(|| items.iter().find_map(|(item, _)| AttributeType::of(item.get(name)?)));
        }
        let mut by_key = BTreeMap::new();
        for (item, place) in items {
            design.check_key(&item).map_err(|problem| format!("{place}: {problem}"))?;
            let key: Result<Vec<_>, _> =
                design.key.names().map(|name| KeyValue::from_value(&item[name])).collect();
            by_key.insert(key?, item);
        }
        Ok(Self { design, items: by_key.into_values().collect(), is_partial })
    }
}

pub(super) async fn of_table(
    target: Target<impl Future<Output = SdkConfig>>,
    limit: usize,
) -> Result<Sample, BoxError> {
    let (table, mut design) = target.describe().await?;
    design.ttl = table.active_ttl().await?;
    let bar =
        if limit == usize::MAX { print::progress_bar(&table).await } else { print::counter(None) };
    let items = table.scan::<Item>().parallel(SEGMENTS).paced().stream().inspect(|_| bar.inc(1));
    let items = items.take(limit.saturating_add(1)).map_ok(|item| (item, String::new()));
    let mut items: Vec<_> = items.try_collect().await?;
    let is_partial = items.len() > limit;
    items.truncate(limit);
    Sample::new(design, items, is_partial)
}

pub(super) fn of_file(
    file: &Path,
    options: &Infer,
    table: Option<&str>,
    limit: usize,
) -> Result<Sample, BoxError> {
    let (mut items, bar) = (Vec::new(), print::counter(None));
    let contents = files::read(file, table, &mut |item, place| {
        bar.inc(1);
        let has_room = items.len() < limit;
        items.extend(has_room.then(|| (item, place.to_string())));
        Ok(has_room)
    })?;
    let named = options
        .partition_key
        .as_ref()
        .map(|name| KeyLayout::named(name, options.sort_key.as_deref()));
    let (is_named, count) = (named.is_some(), items.len());
    let mut design = match (contents.design, named) {
        (Some(design), key) => Design { key: key.unwrap_or(design.key), ..design },
        (None, Some(key)) => Design::with_key(key),
        (None, None) => return Err("the file does not say what its keys are; give --partition-key and, if the table has one, --sort-key".into()),
    };
    for index in &options.index {
        let (name, key) =
            index.split_once('=').ok_or("--index takes NAME=PARTITION or NAME=PARTITION,SORT")?;
        let key = key.split_once(',').map_or_else(
            || KeyLayout::named(key, None),
            |(partition, sort)| KeyLayout::named(partition, Some(sort)),
        );
        design.indexes.retain(|known| known.name != name);
        design.indexes.push(IndexDesign {
            name: name.to_owned(),
            is_global: true,
            key,
            projection: None,
        });
    }
    design.indexes.sort_by(|a, b| a.name.cmp(&b.name));
    design.ttl.clone_from(&options.ttl);
    let sample = Sample::new(design, items, contents.is_partial)?;
    if is_named && sample.items.len() < count {
        return Err(
            "several items have the same key; if the table has a sort key, give --sort-key".into(),
        );
    }
    Ok(sample)
}
