//! The table that a command is about.

use aws_types::SdkConfig;
use aws_types::origin::Origin;
use aws_types::region::Region;

use super::arguments::Common;
use super::design::Design;
use crate::error::BoxError;
use crate::ops::{Client, Table};

pub(super) struct Target<F> {
    pub(super) common: Common,
    pub(super) auxiliary_table: Option<String>,
    pub(super) config: F,
}

impl<F: Future<Output = SdkConfig>> Target<F> {
    pub(super) async fn open(self) -> Result<Table, BoxError> {
        let Common { table, region, endpoint_url, .. } = self.common;
        let name = table.ok_or("name the table with --table")?;
        let mut config = self.config.await.into_builder();
        if let Some(url) = endpoint_url {
            // Marked as the program's own choice, or an endpoint variable would win over it.
            config
                .set_endpoint_url(Some(url))
                .insert_origin("endpoint_url", Origin::shared_config());
        }
        if let Some(region) = region {
            config.set_region(Region::new(region));
        }
        let client = Client::new(&config.build());
        let auxiliary = self.auxiliary_table.map(|name| client.table(name));
        Ok(auxiliary
            .into_iter()
            .fold(client.table(name), |table, other| table.auxiliary_table(other)))
    }

    /// The table, opened with its keys for untyped items.
    pub(super) async fn describe(self) -> Result<(Table, Design), BoxError> {
        let table = self.open().await?;
        let design = Design::of(&table.describe().await?);
        let table = match (&design.key.partition[..], &design.key.sort[..]) {
            ([(partition, _)], [(sort, _)]) => table.with_keys(partition, sort),
            ([(partition, _)], []) => table.with_partition_key(partition),
            _ => return Err("the table's description has no key".into()),
        };
        Ok((table, design))
    }
}
