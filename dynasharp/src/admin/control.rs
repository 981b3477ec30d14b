//! The control plane's single calls, all through the SDK.

use aws_sdk_dynamodb::types::{TableDescription, TimeToLiveSpecification};

use crate::error::{Error, ErrorKind, Result};
use crate::ops::Table;
use crate::schema::Layout;

pub(super) fn lacks_description() -> Error {
    Error::new(ErrorKind::Unavailable, "the reply lacks the table's description")
}

impl Table {
    /// The table as DynamoDB describes it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TableNotFound`] if it does not exist.
    pub async fn describe(&self) -> Result<TableDescription> {
        let request = self.client().sdk().describe_table().table_name(self.name());
        let table = self.sdk_call("DescribeTable", request.send()).await?.table;
        table.ok_or_else(|| lacks_description().in_operation("DescribeTable", self.name()))
    }

    /// Deletes the table and all its items. DynamoDB goes on with that after the call returns.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TableNotFound`] if it does not exist.
    pub async fn delete_table(&self) -> Result<()> {
        let request = self.client().sdk().delete_table().table_name(self.name());
        self.sdk_call("DeleteTable", request.send()).await.map(drop)
    }

    pub(super) async fn look(&self) -> Result<Option<TableDescription>> {
        match self.describe().await {
            Err(error) if error.kind() == ErrorKind::TableNotFound => Ok(None),
            described => described.map(Some),
        }
    }

    /// The attribute on which TTL is on, or is being turned on.
    pub(super) async fn active_ttl(&self) -> Result<Option<String>> {
        let request = self.client().sdk().describe_time_to_live().table_name(self.name());
        let reply = self.sdk_call("DescribeTimeToLive", request.send()).await?;
        Ok(Layout::active_ttl(reply.time_to_live_description()).map(str::to_owned))
    }

    /// Turns TTL on unless it is on. Gives whether this did it, and the attribute that it is on.
    pub(super) async fn ensure_ttl(&self, attribute: &str) -> Result<(bool, String)> {
        if let Some(active) = self.active_ttl().await? {
            return Ok((false, active));
        }
        let specification =
            TimeToLiveSpecification::builder().enabled(true).attribute_name(attribute).build().ok();
        let request = self
            .client()
            .sdk()
            .update_time_to_live()
            .table_name(self.name())
            .set_time_to_live_specification(specification);
        match self.sdk_call("UpdateTimeToLive", request.send()).await {
            Ok(_) => Ok((true, attribute.to_owned())),
            // DynamoDB refuses to turn on what is on, so another instance may have been first.
            Err(refusal) if refusal.kind() == ErrorKind::InvalidRequest => {
                self.active_ttl().await?.map(|active| (false, active)).ok_or(refusal)
            }
            Err(error) => Err(error),
        }
    }
}
