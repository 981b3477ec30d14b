//! The control plane's single calls, all through the SDK.

use aws_sdk_dynamodb::types::TableDescription;

use crate::error::{Error, ErrorKind, Result};
use crate::ops::Table;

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
        let request = request.customize().interceptor(self.client().transport.clock.clone());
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
}
