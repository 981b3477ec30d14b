//! Turning TTL on. DynamoDB then deletes any item with a past time in that attribute, whoever wrote it.

use aws_sdk_dynamodb::config::Builder;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::types::TimeToLiveSpecification;
use tokio::time::Instant;

use super::sweep::{Share, Sweep};
use crate::entity::Item;
use crate::error::{ErrorKind, Result};
use crate::ops::Table;
use crate::schema::Schema;
use crate::value::Value;

/// The items that a start-up looks at, in one request.
const GLANCE: usize = 100;

impl Table {
    /// The attribute on which TTL is on, or is being turned on.
    pub(crate) async fn active_ttl(&self) -> Result<Option<String>> {
        self.describe_ttl(Builder::new()).await
    }

    /// As [`active_ttl`](Self::active_ttl), or `None` if the call is throttled. DynamoDB allows few
    /// of them a second, so a fleet that starts at once must not ask again.
    pub(super) async fn active_ttl_unless_busy(&self) -> Result<Option<Option<String>>> {
        match self.describe_ttl(Builder::new().retry_config(RetryConfig::disabled())).await {
            Err(error) if error.kind() == ErrorKind::Throttled => Ok(None),
            Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout) => {
                self.active_ttl().await.map(Some)
            }
            result => result.map(Some),
        }
    }

    /// Gives whether this turned it on, and the attribute that it is on.
    pub(super) async fn turn_ttl_on(&self, attribute: &str) -> Result<(bool, String)> {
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

impl Schema {
    /// Whether TTL could delete an item that never asked for it.
    fn is_at_risk(&self, item: &Item, attribute: &str) -> bool {
        let declares = |member: usize| {
            self.members[member].entity.ttl.is_some_and(|ttl| ttl.name == attribute)
                && self.decoders[member](item).is_ok()
        };
        item.get(attribute).is_some_and(Value::is_n)
            && !self.members.iter().any(|member| member.entity.is_auxiliary(item))
            && !self.member_of(item).is_ok_and(|member| member.is_some_and(declares))
    }
}

impl Sweep {
    /// Whether one small look covers the table, and finds no item at risk.
    pub(super) async fn is_safe_at_a_glance(&self, attribute: &str) -> bool {
        let mut sweep = self.clone();
        sweep.share = Share::Parallel(1);
        let look = async { sweep.scan()?.max_requests(1).page(GLANCE, None).await };
        let is_safe = |item: &Item| !sweep.schema.is_at_risk(item, attribute);
        sweep.schema.time_to_live.is_some()
            || look
                .await
                .as_ref()
                .is_ok_and(|page| page.next.is_none() && page.items.iter().all(is_safe))
    }

    /// Whether no item of the whole table is at risk. False if it may not be scanned.
    pub(super) async fn is_safe_throughout(&self, attribute: &str) -> Result<bool> {
        if self.schema.time_to_live.is_some() {
            return Ok(true);
        }
        let (scan, round, mut cursor) = (self.scan()?.paced(), self.round()?, None);
        loop {
            let started = Instant::now();
            let page = match scan.clone().page(round as usize, cursor).await {
                Err(error) if error.kind() == ErrorKind::AccessDenied => return Ok(false),
                page => page?,
            };
            let is_safe = page.items.iter().all(|item| !self.schema.is_at_risk(item, attribute));
            if !is_safe || page.next.is_none() {
                return Ok(is_safe);
            }
            self.pace(started, round).await;
            cursor = page.next;
        }
    }
}
