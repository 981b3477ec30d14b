//! `create_table`.

use std::time::Duration;

use aws_sdk_dynamodb::operation::create_table::builders::CreateTableInputBuilder;
use aws_sdk_dynamodb::types::{TableDescription, TableStatus};

use super::sweep::Sweep;
use super::wait::{DEFAULT_WAIT, check_limit, pending};
use crate::error::{Details, Error, ErrorKind, Result};
use crate::ops::Table;
use crate::ops::lacks_description;
use crate::schema::{Drift, Layout, Schema, schema_options};

const CREATES_AFTER_A_RACE: u32 = 5;
const PAUSE_AFTER_A_RACE: Duration = Duration::from_millis(300);

impl Table {
    /// Creates the table from the union of its entities.
    pub fn create_table(&self) -> CreateTable {
        CreateTable {
            table: self.clone(),
            schema: Schema::new(),
            if_not_exists: false,
            fail_on_drift: false,
            wait: None,
            timeout: None,
        }
    }

    pub(super) fn layout(&self, schema: &Schema) -> Result<Layout> {
        crate::schema::check_table_name(self.name())?;
        let layout = schema.layout(self.named_keys())?;
        let mut entities = schema.members.iter().map(|member| member.entity);
        if self.auxiliary().is_none()
            && entities.clone().any(|entity| !entity.rules.uniques.is_empty())
        {
            entities.try_for_each(|entity| entity.check_room())?;
        }
        Ok(layout)
    }
}

/// The creation of a table, which is safe to repeat with [`if_not_exists`](Self::if_not_exists).
#[must_use = "a command does nothing until it is sent"]
#[derive(Clone, Debug)]
pub struct CreateTable {
    table: Table,
    schema: Schema,
    if_not_exists: bool,
    fail_on_drift: bool,
    wait: Option<Duration>,
    timeout: Option<Duration>,
}

/// What [`CreateTable`] found and did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableOutcome {
    /// The table as it was last described.
    pub table: TableDescription,
    /// Whether this call created it.
    pub created: bool,
    /// Whether this call turned TTL on.
    pub time_to_live_enabled: bool,
    /// How the table falls short of the code.
    pub drift: Vec<Drift>,
}

pub(super) fn is_deleting(table: &TableDescription) -> bool {
    table.table_status() == Some(&TableStatus::Deleting)
}

impl CreateTable {
    schema_options!();

    fn edit_schema(mut self, change: impl FnOnce(&mut Schema) -> Result<()>) -> Self {
        self.schema = self.schema.edit_schema(change);
        self
    }

    /// Starts from a schema, in place of whatever was included or set before.
    pub fn schema(mut self, schema: &Schema) -> Self {
        self.schema = schema.clone();
        self
    }

    /// Accepts an existing table, checks its key, and reports its drift.
    pub fn if_not_exists(mut self) -> Self {
        self.if_not_exists = true;
        self
    }

    /// Makes drift an error.
    pub fn fail_on_drift(mut self) -> Self {
        self.fail_on_drift = true;
        self
    }

    /// Waits up to five minutes for the table and its global indexes.
    pub fn wait_until_active(self) -> Self {
        self.wait_until_active_within(DEFAULT_WAIT)
    }

    /// Waits up to `limit`, counted from the create. Zero is legal.
    pub fn wait_until_active_within(mut self, limit: Duration) -> Self {
        self.wait = Some(limit);
        self
    }

    /// Bounds the whole command. `Duration::MAX` is no bound. A table that was accepted stays.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    fn layout(&self) -> Result<Layout> {
        let checked = self.wait.map_or(Ok(()), check_limit).and_then(|()| match self.timeout {
            Some(Duration::ZERO) => Err(Error::request("a timeout must be longer than zero")),
            _ => self.table.layout(&self.schema),
        });
        checked.map_err(|error| error.in_operation("CreateTable", self.table.name()))
    }

    /// The SDK's request, to change and `send_with(client.sdk())`. TTL is no part of it.
    ///
    /// # Errors
    ///
    /// If the entities conflict or an argument is not valid.
    pub fn to_request(&self) -> Result<CreateTableInputBuilder> {
        self.schema.request(self.table.name(), &self.layout()?)
    }

    /// The body of [`to_request`](Self::to_request).
    ///
    /// # Errors
    ///
    /// As for `to_request`.
    pub fn to_request_json(&self) -> Result<String> {
        self.schema.request_json(self.table.name(), &self.layout()?)
    }

    /// Reports how the existing table differs from the code, and changes nothing. Since it turns
    /// nothing on, a TTL that is off is drift too.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TableNotFound`], [`ErrorKind::KeyMismatch`], and with `fail_on_drift`
    /// [`ErrorKind::Drift`].
    pub async fn check(mut self) -> Result<TableOutcome> {
        self.table.begin("check").end(self.bounded(true).await)
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::ResourceInUse`] if the table exists and `if_not_exists` was not given;
    /// [`ErrorKind::KeyMismatch`], [`ErrorKind::Drift`], [`ErrorKind::TableNotActive`] and
    /// [`ErrorKind::Timeout`] as the clauses say.
    pub async fn send(mut self) -> Result<TableOutcome> {
        self.table.begin("create_table").end(self.bounded(false).await)
    }

    async fn bounded(&self, only_checks: bool) -> Result<TableOutcome> {
        let layout = self.layout()?;
        let mut progress = Progress { step: "looking for the table", drift: Vec::new() };
        let work = Box::pin(self.run(&layout, only_checks, &mut progress));
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let outcome = tokio::time::timeout(limit, work).await;
        if !progress.drift.is_empty() {
            tracing::warn!(
                table = self.table.name(),
                drift = Drift::summary(&progress.drift),
                "the table differs from the code"
            );
        }
        let timed_out = |_| {
            Err(Error::new(
                ErrorKind::Timeout,
                format!("the timeout of {limit:?} passed while {}", progress.step),
            ))
        };
        outcome
            .unwrap_or_else(timed_out)
            .map_err(|error| error.in_operation("CreateTable", self.table.name()))
    }

    async fn run(
        &self,
        layout: &Layout,
        only_checks: bool,
        progress: &mut Progress,
    ) -> Result<TableOutcome> {
        let (mut table, created) = match only_checks {
            true => (self.table.describe().await?, false),
            false => self.find_or_create(layout, progress).await?,
        };
        let compare = |table: &TableDescription| {
            if created { Vec::new() } else { self.schema.drift(layout, table) }
        };
        let judge = |drift: &Vec<Drift>| {
            if self.fail_on_drift && !drift.is_empty() {
                Err(Error::of_drift(drift.clone()))
            } else {
                Ok(())
            }
        };
        if !created {
            layout.check_key(&table)?;
        }
        progress.drift = compare(&table);

        // TTL can be neither described nor turned on before the table first becomes active.
        let is_new = created || table.table_status() == Some(&TableStatus::Creating);
        let for_ttl = (is_new && layout.ttl.is_some()).then_some(DEFAULT_WAIT);
        if !only_checks && let Some(limit) = self.wait.or(for_ttl) {
            judge(&progress.drift)?;
            progress.step = "waiting for the table to become active";
            let declared: Vec<_> = layout
                .indexes
                .iter()
                .filter(|index| index.is_global)
                .map(|index| index.name)
                .collect();
            let mut latest = Some(table);
            let waited = self.table.wait(&mut latest, &declared, limit).await;
            if let Some(latest) = &latest {
                progress.drift = if waited.is_ok() {
                    compare(latest)
                } else {
                    self.schema.drift(layout, latest)
                };
            }
            waited.map_err(|error| error.with(Details::Drift(progress.drift.clone())))?;
            table = latest.ok_or_else(lacks_description)?;
        }

        let mut time_to_live_enabled = false;
        if let Some(attribute) = &layout.ttl {
            if !only_checks {
                judge(&progress.drift)?;
            }
            progress.step = "setting up the time to live";
            let mut found = match only_checks || created {
                true => Some(self.table.active_ttl().await?),
                false => self.table.active_ttl_unless_busy().await?,
            };
            if found == Some(None)
                && !only_checks
                && let Some((enabled, active)) =
                    self.turn_ttl_on_if_safe(attribute, &table, created).await?
            {
                (time_to_live_enabled, found) = (enabled, Some(Some(active)));
            }
            match found {
                Some(active) => progress.drift.extend(layout.ttl_drift(active.as_deref())),
                None => tracing::warn!(
                    table = self.table.name(),
                    "TTL was not checked, since the call was throttled"
                ),
            }
        }
        judge(&progress.drift)?;
        Ok(TableOutcome { table, created, time_to_live_enabled, drift: progress.drift.clone() })
    }

    /// `None` if it stays off.
    async fn turn_ttl_on_if_safe(
        &self,
        attribute: &str,
        table: &TableDescription,
        created: bool,
    ) -> Result<Option<(bool, String)>> {
        if !created && !Sweep::new(&self.table, &self.schema).is_safe_at_a_glance(attribute).await {
            return Ok(None);
        }
        let is_busy = |error: &Error| match error.kind() {
            ErrorKind::Throttled | ErrorKind::ResourceInUse => true,
            kind => kind == ErrorKind::InvalidRequest && pending(Some(table)).is_some(),
        };
        match self.table.turn_ttl_on(attribute).await {
            Err(error) if !created && is_busy(&error) => Ok(None),
            result => result.map(Some),
        }
    }

    /// The table, and whether this call created it.
    async fn find_or_create(
        &self,
        layout: &Layout,
        progress: &mut Progress,
    ) -> Result<(TableDescription, bool)> {
        if self.if_not_exists
            && let Some(found) = self.table.look().await?.filter(|found| !is_deleting(found))
        {
            return Ok((found, false));
        }
        let request = self.schema.request(self.table.name(), layout)?;
        progress.step = "creating the table";
        let mut races = 0;
        loop {
            let in_use = match self
                .table
                .sdk_call("CreateTable", request.clone().send_with(self.table.client().sdk()))
                .await
            {
                Ok(reply) => {
                    return Ok((reply.table_description.ok_or_else(lacks_description)?, true));
                }
                Err(error) if self.if_not_exists && error.kind() == ErrorKind::ResourceInUse => {
                    error
                }
                Err(error) => return Err(error),
            };
            match self.table.look().await? {
                Some(found) if !is_deleting(&found) => return Ok((found, false)),
                None if races < CREATES_AFTER_A_RACE => {
                    tokio::time::sleep(PAUSE_AFTER_A_RACE).await
                }
                _ => return Err(in_use),
            }
            races += 1;
        }
    }
}

/// What is known if the command ends early.
struct Progress {
    step: &'static str,
    drift: Vec<Drift>,
}
