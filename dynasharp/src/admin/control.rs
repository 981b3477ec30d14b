//! The control plane's single calls, all through the SDK.

use aws_sdk_dynamodb::types::TableDescription;

use crate::error::{ErrorKind, Result};
use crate::ops::Table;

impl Table {
    /// Deletes the table and all its items. DynamoDB goes on with that after the call returns.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TableNotFound`] if it does not exist.
    pub async fn delete_table(&self) -> Result<()> {
        let request = self.client().sdk().delete_table().table_name(self.name());
        let mut table = self.clone();
        table
            .begin("delete_table")
            .end(table.sdk_call("DeleteTable", request.send()).await.map(drop))
    }

    pub(super) async fn look(&self) -> Result<Option<TableDescription>> {
        match self.describe().await {
            Err(error) if error.kind() == ErrorKind::TableNotFound => Ok(None),
            described => described.map(Some),
        }
    }
}
