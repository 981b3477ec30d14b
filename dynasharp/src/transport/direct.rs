//! The routes on which requests go directly, each renewed from the SDK as it ages.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::probe::ask;
use super::route::{Route, arn};
use crate::error::Result;
use crate::value::Moment;

/// How long a route that nobody uses is kept.
const KEPT_SECONDS: i64 = 3600;

#[derive(Default)]
pub(super) struct Direct {
    routes: ArcSwap<Vec<Arc<Route>>>,
    /// Held while asking the SDK, so that one refresh serves all.
    asking: tokio::sync::Mutex<()>,
}

impl Direct {
    pub(super) fn known_route(&self, table: &str, now: Moment) -> Option<Arc<Route>> {
        let serves = |route: &&Arc<Route>| {
            route.table_arn.as_deref() == arn(table) && route.valid.contains(&now.seconds)
        };
        self.routes.load().iter().find(serves).cloned()
    }

    pub(super) async fn new_route(
        &self,
        sdk: &aws_sdk_dynamodb::Client,
        table: &str,
        now: Moment,
    ) -> Result<Arc<Route>> {
        // As in the SDK, one caller waits for a refresh, and the rest go on while the credentials last.
        let lasts = |route: &&Arc<Route>| {
            route.table_arn.as_deref() == arn(table) && now.seconds < route.lasts_until
        };
        let aged = self.routes.load().iter().find(lasts).cloned();
        let _asking = match (self.asking.try_lock(), aged) {
            (Ok(asking), _) => asking,
            (_, Some(aged)) => return Ok(aged),
            _ => self.asking.lock().await,
        };
        if let Some(route) = self.known_route(table, now) {
            return Ok(route);
        }
        let route = Arc::new(ask(sdk, table, now).await?);
        self.routes.rcu(|routes| {
            let others = routes.iter().filter(|other| {
                other.table_arn != route.table_arn && now.seconds < other.valid.end + KEPT_SECONDS
            });
            others.chain([&route]).cloned().collect::<Vec<_>>()
        });
        Ok(route)
    }

    pub(super) fn forget(&self, route: &Arc<Route>) {
        route.reject_credentials();
        self.routes.rcu(|routes| {
            routes.iter().filter(|other| !Arc::ptr_eq(other, route)).cloned().collect::<Vec<_>>()
        });
    }
}
