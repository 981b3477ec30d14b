//! What DynamoDB says about a table.

use aws_sdk_dynamodb::config::Builder;
use aws_sdk_dynamodb::types::TableDescription;

use super::Table;
use crate::error::{Error, ErrorKind, Result};
use crate::schema::Layout;

pub(crate) fn lacks_description() -> Error {
    Error::new(ErrorKind::Unavailable, "the reply lacks the table's description")
}

impl Table {
    /// The table as DynamoDB describes it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TableNotFound`] if it does not exist.
    pub async fn describe(&self) -> Result<TableDescription> {
        let mut table = self.clone();
        table.begin("describe").end(table.fetch_description().await)
    }

    async fn fetch_description(&self) -> Result<TableDescription> {
        let request = self.client().sdk().describe_table().table_name(self.name());
        let request = request.customize().interceptor(self.client().transport.clock.clone());
        let table = self.sdk_call("DescribeTable", request.send()).await?.table;
        table.ok_or_else(|| lacks_description().in_operation("DescribeTable", self.name()))
    }

    /// The attribute on which TTL is on, or is being turned on.
    pub(crate) async fn describe_ttl(&self, overrides: Builder) -> Result<Option<String>> {
        let request = self.client().sdk().describe_time_to_live().table_name(self.name());
        let reply = self
            .sdk_call("DescribeTimeToLive", request.customize().config_override(overrides).send())
            .await?;
        Ok(Layout::active_ttl(reply.time_to_live_description()).map(str::to_owned))
    }
}
