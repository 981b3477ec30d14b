//! The routes on which requests go directly, each renewed from the SDK as it ages.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::Call;
use super::probe::ask;
use super::route::{Destination, Route};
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
    pub(super) fn known_route(&self, call: &Call<'_>, now: Moment) -> Option<Arc<Route>> {
        let to = Destination::of(call.table, call.operation);
        let serves =
            |route: &&Arc<Route>| to.is_served_by(route) && route.valid.contains(&now.seconds);
        self.routes.load().iter().find(serves).cloned()
    }

    pub(super) async fn new_route(
        &self,
        sdk: &aws_sdk_dynamodb::Client,
        call: &Call<'_>,
        now: Moment,
    ) -> Result<Arc<Route>> {
        let to = Destination::of(call.table, call.operation);
        // As in the SDK, one caller waits for a refresh, and the rest go on while the credentials last.
        let lasts = |route: &&Arc<Route>| to.is_served_by(route) && now.seconds < route.lasts_until;
        let aged = self.routes.load().iter().find(lasts).cloned();
        let _asking = match (self.asking.try_lock(), aged) {
            (Ok(asking), _) => asking,
            (_, Some(aged)) => return Ok(aged),
            _ => self.asking.lock().await,
        };
        if let Some(route) = self.known_route(call, now) {
            return Ok(route);
        }
        let route = Arc::new(ask(sdk, call.table, to.owned(), now).await?);
        self.routes.rcu(|routes| {
            let others = routes.iter().filter(|other| {
                other.serves != route.serves && now.seconds < other.valid.end + KEPT_SECONDS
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
