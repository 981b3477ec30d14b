//! When a TTL has passed.

use std::ops::RangeInclusive;

use crate::value::{Number, Value, dynamic};

/// DynamoDB leaves an item whose TTL is further back than this.
const FIVE_YEARS: i64 = 157_788_000;

/// The TTL values that count as expired at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Expiry {
    pub(crate) now: i64,
}

impl Expiry {
    fn seconds(self) -> RangeInclusive<i64> {
        self.now.saturating_sub(FIVE_YEARS)..=self.now
    }

    pub(crate) fn span(self) -> RangeInclusive<Number> {
        (*self.seconds().start()).into()..=self.now.into()
    }

    pub(crate) fn covers_text(self, number: &str) -> bool {
        match number.parse() {
            Ok(seconds) => self.seconds().contains(&seconds),
            Err(_) => number.parse().is_ok_and(|number| self.span().contains(&number)),
        }
    }

    pub(crate) fn covers(self, ttl: Option<&Value>) -> bool {
        ttl.and_then(dynamic::number).is_some_and(|number| self.span().contains(&number))
    }
}
