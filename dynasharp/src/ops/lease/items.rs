//! A lease's two items, and the writes that change them. docs/stored-format.md has their form.

use std::time::Duration;

use super::time::{Dated, Mark};
use crate::entity::auxiliary::Site;
use crate::entity::{Item, write_unmanaged};
use crate::error::{Error, Result};
use crate::expr::{Arg, Comparator, RawPath, Test};
use crate::key::PrimaryKey;
use crate::observe::{Command, Subject};
use crate::ops::Table;
use crate::ops::request::{Session, Settings};
use crate::ops::stored::Address;
use crate::ops::write::{Run, Write};
use crate::transport::seconds_of_date;
use crate::value::{Attributes, Value, dynamic};
use crate::write::rules::TOKEN;
use crate::write::{Delivery, Intent, Overwrite, Verb};

const FENCE: &str = "fence";
const HEARTBEAT: &str = "heartbeat";
const HOLDER: &str = "$holder";
const BEAT: &str = "$beat";
const MILLIS: &str = "$millis";
const UNTIL: &str = "$until";

/// What the holder last wrote.
#[derive(Clone, PartialEq)]
pub(super) struct Heartbeat {
    pub(super) token: u64,
    /// It grows with every renewal.
    pub(super) beat: u64,
    /// `None` once it is released.
    pub(super) holder: Option<String>,
    pub(super) duration: Duration,
    /// By the service's clock, in milliseconds, when the holder will have counted itself out.
    pub(super) until: Option<i64>,
}

fn number<T: TryFrom<i128>>(item: &Attributes, name: &str) -> Result<T> {
    let found = item
        .get(name)
        .and_then(dynamic::number)
        .and_then(|number| T::try_from(number.scaled(0)?).ok());
    found.ok_or_else(|| Error::decode("the lease's item is damaged").in_field(name))
}

pub(super) fn token_of(fence: &Attributes) -> Result<u64> {
    number(fence, TOKEN)
}

fn compare(name: &'static str, comparator: Comparator, value: u64) -> Test {
    Test::Compare(Arg::Path(RawPath::named(name)), comparator, Arg::number(value.into()))
}

impl Heartbeat {
    fn read(item: &Attributes) -> Result<Self> {
        Ok(Self {
            token: number(item, TOKEN)?,
            beat: number(item, BEAT)?,
            holder: item.get(HOLDER).and_then(|holder| holder.as_s().ok()).cloned(),
            duration: Duration::from_millis(number(item, MILLIS)?),
            until: number(item, UNTIL).ok(),
        })
    }

    fn attributes(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let numbers = [
            (TOKEN, Some(self.token.into())),
            (BEAT, Some(self.beat.into())),
            (MILLIS, Some(self.duration.as_nanos().div_ceil(1_000_000) as i128)),
            (UNTIL, self.until.map(i128::from)),
        ];
        let numbers = numbers
            .into_iter()
            .filter_map(|(name, value)| Some((name, Value::N(value?.to_string()))));
        numbers.chain(self.holder.clone().map(|holder| (HOLDER, Value::S(holder))))
    }

    fn is_at(&self, comparator: Comparator) -> Test {
        compare(TOKEN, Comparator::Eq, self.token).and(compare(BEAT, comparator, self.beat))
    }
}

/// Where one lease is kept.
pub(super) struct Items {
    table: Table,
    site: Site,
    fence: PrimaryKey,
    heartbeat: PrimaryKey,
}

impl Items {
    pub(super) async fn find(table: &Table, name: &str, session: &Session) -> Result<Self> {
        let (site, _) = table.site_among(std::iter::empty(), session).await?;
        let (fence, heartbeat) = (site.key(FENCE, name)?, site.key(HEARTBEAT, name)?);
        Ok(Self { table: table.home().clone(), site, fence, heartbeat })
    }

    pub(super) fn now(&self) -> Mark {
        Mark::now(&self.table.client().transport.clock)
    }

    /// One command, and the service's time if a reply gave it.
    pub(super) async fn command<T, F: Future<Output = Result<T>>>(
        &self,
        verb: &'static str,
        limit: Duration,
        work: impl FnOnce(Session) -> F,
    ) -> (Result<T>, Option<Dated>) {
        let subject = Subject { verb, table: Some(self.table.name()), ..Subject::default() };
        let (command, asked) =
            (Command::begin(&self.table.client().observers, subject, true), self.now());
        let settings = Settings {
            timeout: Some(limit),
            watch: command.watch().cloned(),
            ..Settings::default()
        };
        let result = work(settings.start()).await;
        let seconds = command.watch().and_then(|watch| seconds_of_date(watch.date.get()?));
        (command.end(result), seconds.map(|seconds| Dated { seconds, asked }))
    }

    pub(super) async fn look(&self, session: Session) -> Result<Option<Heartbeat>> {
        let stored = Address::new(&self.table, self.heartbeat.clone()).read(&session, true).await?;
        stored.as_ref().map(Heartbeat::read).transpose()
    }

    fn put(
        &self,
        kind: &str,
        own: impl Iterator<Item = (&'static str, Value)>,
        condition: Test,
    ) -> Result<Box<Write>> {
        let mut item =
            Item::from(if kind == FENCE { &self.fence } else { &self.heartbeat }.to_attributes());
        item.extend(self.site.marks(kind).chain(own).map(|(name, value)| (name.to_owned(), value)));
        let mut json = Vec::new();
        write_unmanaged(&item, &mut json)?;
        let intent = Intent::put(self.site.keys, &item, json, Overwrite::Own)?;
        let mut write = Write::new(&self.table, Intent { condition, ..intent });
        write.intent.delivery = Delivery::AtLeastOnce;
        Ok(write)
    }

    /// Goes through only if the heartbeat is still as it was `seen`. Step 0 is the fence.
    pub(super) async fn grant(
        &self,
        seen: Option<&Heartbeat>,
        new: &Heartbeat,
        session: Session,
    ) -> Result<()> {
        let is_absent = || Test::not_exists(RawPath::named(TOKEN));
        let fence = self.put(
            FENCE,
            new.attributes().take(1),
            is_absent().or(compare(TOKEN, Comparator::Lt, new.token)),
        )?;
        let is_unchanged = seen.map_or_else(is_absent, |seen| seen.is_at(Comparator::Eq));
        Run::together(&[fence, self.put(HEARTBEAT, new.attributes(), is_unchanged)?], &session)
            .await
    }

    /// Renews or releases. A request that comes late or twice cannot turn the heartbeat back.
    pub(super) async fn beat(&self, new: &Heartbeat, session: Session) -> Result<()> {
        Run::alone(self.put(HEARTBEAT, new.attributes(), new.is_at(Comparator::Le))?, &session)
            .await
    }

    pub(super) fn check(&self, token: u64) -> Box<Write> {
        Write::new(&self.table, Intent::new(self.site.keys, self.fence.clone(), Verb::Fence(token)))
    }
}
