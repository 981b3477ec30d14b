//! A table's handle. The commands' own files add its methods.

use std::borrow::Borrow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::Client;
use super::facts::Facts;
use super::request::Settings;
use crate::entity::{EntityMeta, Expiry, untyped_meta};
use crate::error::{Error, Result};
use crate::observe::{Command, Subject, Watch};
use crate::wire::TableName;
use crate::write::Delivery;

/// One table, through which all commands are made. Clones are cheap.
#[derive(Clone)]
pub struct Table(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    client: Client,
    name: TableName,
    untyped: Option<&'static EntityMeta>,
    delivery: Delivery,
    auxiliary: Option<Table>,
    /// The command that this handle was made for, which all its requests are then part of.
    watch: Option<Arc<Watch>>,
    facts: OnceLock<Arc<Facts>>,
}

impl Table {
    pub(super) fn new(client: Client, name: String) -> Self {
        Self(Arc::new(Inner {
            client,
            name: TableName::new(name),
            untyped: None,
            delivery: Delivery::AtMostOnce,
            auxiliary: None,
            watch: None,
            facts: OnceLock::new(),
        }))
    }

    fn changed(&self, change: impl FnOnce(&mut Inner)) -> Self {
        let mut table = self.clone();
        change(Arc::make_mut(&mut table.0));
        table
    }

    /// The same table, for data where the last writer should win. After a lost reply, a `create`, a
    /// `put`, a `delete` or an update that only sets values is sent again, as the AWS SDK would send
    /// it. It can then land after another writer's change, and undo that.
    #[must_use]
    pub fn resend_overwrites(&self) -> Self {
        self.changed(|table| table.delivery = Delivery::Overwrites)
    }

    /// The same table, with every single write sent under a token, at twice the cost. After a lost
    /// reply it is sent again, and DynamoDB applies it once.
    #[must_use]
    pub fn exactly_once(&self) -> Self {
        self.changed(|table| table.delivery = Delivery::ExactlyOnce)
    }

    /// The same table, with its claims and receipts kept in `other`. That is needed where this one has
    /// no room for them, as when its keys are numbers. `other` has text keys and the same client, and
    /// can serve many tables. All writers must make the same choice.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
    /// let client = dynasharp::Client::embedded().await?;
    /// let claims = client.table("Claims").with_partition_key("id");
    /// claims.create_table().send().await?;
    /// let users = client.table("Users").auxiliary_table(claims);
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn auxiliary_table(&self, other: impl Borrow<Self>) -> Self {
        self.changed(|table| table.auxiliary = Some(other.borrow().clone()))
    }

    #[inline]
    pub(crate) fn watch(&self) -> Option<&Arc<Watch>> {
        self.0.watch.as_ref()
    }

    pub(crate) fn inside(&self, watch: Option<&Arc<Watch>>) -> Self {
        watch.map_or_else(
            || self.clone(),
            |watch| self.changed(|table| table.watch = Some(watch.clone())),
        )
    }

    /// Begins a command that is made of others. What this handle does from now on is part of it.
    pub(crate) fn begin(&mut self, verb: &'static str) -> Command {
        let command = Settings::default().begin(self, Subject { verb, ..Subject::default() });
        *self = self.inside(command.watch());
        command
    }

    pub(crate) fn auxiliary(&self) -> Option<&Self> {
        self.0.auxiliary.as_ref()
    }

    #[inline]
    pub(super) fn facts(&self) -> &Facts {
        self.0.facts.get_or_init(|| self.client().facts.of(self.name()))
    }

    #[inline]
    pub(crate) fn delivery(&self) -> Delivery {
        self.0.delivery
    }

    /// The table's name or ARN.
    pub fn name(&self) -> &str {
        self.0.name.as_str()
    }

    /// The table's client.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// Names the key attributes, for untyped [`Item`](crate::Item)s and for creating the table
    /// with no entity.
    #[must_use]
    pub fn with_keys(&self, partition_key: &str, sort_key: &str) -> Self {
        self.with_key_names(partition_key, Some(sort_key))
    }

    /// As [`with_keys`](Self::with_keys), for a table with no sort key.
    #[must_use]
    pub fn with_partition_key(&self, partition_key: &str) -> Self {
        self.with_key_names(partition_key, None)
    }

    pub(crate) fn with_keys_of(&self, entity: &EntityMeta) -> Self {
        self.with_key_names(entity.partition.name, entity.sort.map(|sort| sort.name))
    }

    fn with_key_names(&self, partition: &str, sort: Option<&str>) -> Self {
        self.changed(|table| table.untyped = Some(untyped_meta("", partition, sort)))
    }

    pub(crate) fn named_keys(&self) -> Option<&'static EntityMeta> {
        self.0.untyped
    }

    /// An entity's metadata, with this table's key names if it is untyped.
    #[inline(always)]
    pub(crate) fn resolve(&self, meta: &'static EntityMeta) -> Result<&'static EntityMeta> {
        if !meta.is_untyped() {
            return Ok(meta);
        }
        self.0.untyped.ok_or_else(|| {
            Error::request("untyped items need the key's names: open the table `with_keys` or `with_partition_key`")
        })
    }

    /// Fails if the entity's writes could replace those of another that this client has made.
    #[inline]
    pub(crate) fn admit_writer(&self, meta: &'static EntityMeta) -> Result<()> {
        if meta.is_untyped() || meta.may_share_keys {
            return Ok(());
        }
        self.facts().writers.admit(meta)
    }

    #[inline]
    pub(crate) fn wire_name(&self) -> &TableName {
        &self.0.name
    }

    pub(crate) fn expiry(&self) -> Expiry {
        Expiry { now: self.client().transport.now().seconds }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table").field(&self.name()).finish()
    }
}
