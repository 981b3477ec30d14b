//! Whether vector indexes work. One shows `ACTIVE` some time before it does, so only a search tells.

use aws_sdk_dynamodb::types::TableDescription;
use tokio::time::Instant;

use crate::error::{ErrorKind, Result};
use crate::expr::Test;
use crate::ops::Table;
use crate::ops::request::Settings;
use crate::schema::{FoundIndex, found_indexes};
use crate::value::{AttributeType, Builtin, Codec, Value};
use crate::wire::Operation;
use crate::wire::search::{Request, Wanted};

/// The errors that a later search may not get.
const PASSING: [ErrorKind; 5] = [
    ErrorKind::TableNotActive,
    ErrorKind::TableNotFound,
    ErrorKind::Throttled,
    ErrorKind::Unavailable,
    ErrorKind::Timeout,
];

impl Table {
    /// The first vector index that does not answer yet, in words.
    pub(super) async fn unsearchable(
        &self,
        table: &TableDescription,
        until: Instant,
    ) -> Result<Option<String>> {
        for index in Vec::from_iter(found_indexes(table)) {
            let Some(vector) = &index.vector else { continue };
            let Err(error) = self.try_search(&index, vector.dimensions, until).await else {
                continue;
            };
            let is_unknown_to_host =
                error.detail().is_some_and(|detail| detail.contains("specified index"));
            match error.kind() {
                // A role that only deploys may not search, and `ACTIVE` is then all that it can know.
                ErrorKind::AccessDenied => tracing::warn!(
                    table = self.name(),
                    index = index.name,
                    "the vector index is active, but this role may not try a search"
                ),
                kind if is_unknown_to_host || PASSING.contains(&kind) => {
                    return Ok(Some(format!(
                        "the index `{}` does not answer searches",
                        index.name
                    )));
                }
                _ => return Err(error),
            }
        }
        Ok(None)
    }

    async fn try_search(
        &self,
        index: &FoundIndex<'_>,
        dimensions: usize,
        until: Instant,
    ) -> Result<()> {
        let any_partition = index.key.partition.iter().map(|(name, tag)| {
            let value = match tag {
                Some(AttributeType::N) => Value::N("0".to_owned()),
                Some(AttributeType::B) => Value::B(vec![0].into()),
                _ => Value::S("0".to_owned()),
            };
            Test::unchanged(name, Some(&value))
        });
        let wanted =
            &Wanted::new(|out| out.list(dimensions, |_, out| Builtin::encode(&1_u8, out)))?;
        let request = Request {
            index: index.name,
            wanted,
            condition: &Test::all(any_partition),
            attributes: None,
        };
        let timeout = Some(until.saturating_duration_since(Instant::now()));
        let session =
            Settings { timeout, watch: self.watch().cloned(), ..Settings::default() }.start();
        let request =
            session.read_of(Operation::SearchVectors, request.body(self.wire_name(), 1)?, Some(1));
        session.send(self, request).await.map(drop)
    }
}
