//! `plan` and `apply`.

use std::time::Duration;

use aws_sdk_dynamodb::types::{
    DeleteGlobalSecondaryIndexAction, DeleteVectorIndexAction, GlobalSecondaryIndexUpdate,
    TableDescription, VectorIndexUpdate,
};

use super::wait::check_limit;
use super::{Backfill, BackfillReport};
use crate::error::{Details, Error, ErrorKind, Result};
use crate::ops::lacks_description;
use crate::ops::{Table, time_limited};
use crate::schema::{Drift, Layout, Plan, Remedy, Schema, found_indexes, provisioned_units};

/// Building an index over a large table takes hours.
const DEFAULT_WAIT: Duration = Duration::from_secs(24 * 3600);
/// How often one step may be refused, for a second `apply` at work, before that is an error.
const MAX_REFUSALS: u32 = 5;

impl Table {
    /// How the table differs from the schema, and what each difference takes. It changes nothing.
    ///
    /// # Errors
    ///
    /// If the schema is not valid, or the table cannot be described.
    pub async fn plan(&self, schema: &Schema) -> Result<Plan> {
        let mut table = self.clone();
        let command = table.begin("plan");
        command.end(
            async {
                table.plan_for(schema, &table.layout(schema)?, table.look().await?.as_ref()).await
            }
            .await,
        )
    }

    async fn plan_for(
        &self,
        schema: &Schema,
        layout: &Layout,
        found: Option<&TableDescription>,
    ) -> Result<Plan> {
        let ttl = if found.is_some() { self.active_ttl().await? } else { None };
        Ok(schema.plan(self.name(), layout, found.map(|table| (table, ttl.as_deref()))))
    }

    /// Carries out the [`plan`](Self::plan). It can be stopped and run again, also twice at once.
    pub fn apply<'a>(&self, schema: &Schema) -> Apply<'a> {
        Apply {
            table: self.clone(),
            schema: schema.clone(),
            removals: Vec::new(),
            wait: DEFAULT_WAIT,
            timeout: Duration::MAX,
            backfill: self.backfill(schema),
        }
    }
}

/// The changes that bring a table in line with a schema.
#[must_use = "a command does nothing until it is sent"]
#[derive(Debug)]
pub struct Apply<'a> {
    table: Table,
    schema: Schema,
    removals: Vec<String>,
    wait: Duration,
    timeout: Duration,
    backfill: Backfill<'a>,
}

/// What [`Apply`] did.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Applied {
    /// Each change, in words and in order.
    pub changes: Vec<String>,
    /// The backfill, if an index needed one.
    pub backfill: Option<BackfillReport>,
}

#[derive(Clone, PartialEq)]
enum Step {
    Remove(String),
    Add(String),
    Stream,
    Ttl,
}

impl<'a> Apply<'a> {
    /// Removes a global or vector index that the code does not declare, or declares otherwise; in that case
    /// it is then added as declared. An index that matches the code stays.
    pub fn remove_index(mut self, name: impl Into<String>) -> Self {
        self.removals.push(name.into());
        self
    }

    /// The longest wait for one change to finish, a day by default.
    pub fn wait_within(mut self, limit: Duration) -> Self {
        self.wait = limit;
        self
    }

    /// Bounds the whole command. What it has changed by then stays, and it can be run again.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: limit, ..self }
    }

    /// Sets up the backfill: its rate limit, progress, segments or checkpoint.
    pub fn backfill(mut self, set_up: impl FnOnce(Backfill<'a>) -> Backfill<'a>) -> Self {
        self.backfill = set_up(self.backfill);
        self
    }

    /// Sends the command. Afterwards the plan is empty.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Drift`], before any change, if a difference needs a new table, a change by
    /// hand, or the removal of an index that was not named; and after all other changes, if TTL could
    /// delete an item that is of no entity with that TTL.
    pub async fn send(mut self) -> Result<Applied> {
        let (command, name) = (self.table.begin("apply"), self.table.name().to_owned());
        self.backfill.sweep.table = self.backfill.sweep.table.inside(self.table.watch());
        let applied = time_limited(self.timeout, self.run()).await;
        command.end(applied.map_err(|error| error.in_operation("UpdateTable", &name)))
    }

    async fn run(self) -> Result<Applied> {
        let Self { table, schema, removals, wait, backfill, .. } = self;
        check_limit(wait).and_then(|()| backfill.check_complete())?;
        let layout = table.layout(&schema)?;
        let mut applied = Applied::default();
        let mut latest = table.look().await?;
        if latest.as_ref().is_some_and(super::create::is_deleting) {
            return Err(Error::new(
                ErrorKind::ResourceInUse,
                "the table is being deleted; apply again once it is gone",
            ));
        }
        if latest.is_none() {
            let outcome = table
                .create_table()
                .schema(&schema)
                .if_not_exists()
                .wait_until_active_within(wait)
                .send()
                .await?;
            applied.changes.extend(outcome.created.then(|| "created the table".to_owned()));
            latest = Some(outcome.table);
        }
        let sweep = backfill.sweep.clone();
        let (mut backfill, mut last, mut repeats) = (Some(backfill), None, 0);
        loop {
            table.wait(&mut latest, &[], wait).await?;
            let found = latest.take().ok_or_else(lacks_description)?;
            let plan = table.plan_for(&schema, &layout, Some(&found)).await?;
            let Some(step) = next_step(&plan, &layout, &found, &removals)? else {
                return Ok(applied);
            };

            // An index goes only if every item will have the keys of the one that replaces it.
            if let (Step::Remove(name), Some(backfill)) = (&step, &backfill)
                && last.as_ref() != Some(&step)
                && layout.indexes.iter().any(|index| index.name == name)
            {
                let rehearsal = backfill.rehearsal().for_new_indexes(&layout, &found, &[name]);
                rehearsal.send().await?.complete()?;
            }
            if let Some(attribute) =
                layout.ttl.as_deref().filter(|_| step == Step::Ttl && last != Some(Step::Ttl))
                && !sweep.is_safe_throughout(attribute).await?
            {
                let message = format!(
                    "TTL stays off, since the table may not be scanned, or it has items with a number in `{attribute}` that are of no entity with that TTL; `audit` helps to find them, and `time_to_live(\"{attribute}\")` in the schema lets DynamoDB delete them"
                );
                return Err(Error::new(ErrorKind::Drift, message)
                    .with(Details::Drift(Vec::from_iter(layout.ttl_drift(None)))));
            }

            // Keys go in before their index is added. So an index that exists is complete, and a
            // run that stopped midway still finds its work in the plan.
            let needs_keys = matches!(step, Step::Add(_))
                && plan.differences.iter().any(|difference| difference.remedy == Remedy::Backfill);
            if let Some(backfill) = backfill.take_if(|_| needs_keys) {
                let missing = plan
                    .differences
                    .iter()
                    .filter(|difference| difference.remedy == Remedy::Backfill);
                let missing: Vec<_> =
                    missing.filter_map(|difference| difference.drift.as_ref()?.index()).collect();
                applied.backfill = Some(
                    backfill.for_new_indexes(&layout, &found, &missing).send().await?.complete()?,
                );
            } else {
                repeats =
                    if last.replace(step.clone()) == Some(step.clone()) { repeats + 1 } else { 0 };
                match perform(&table, &schema, &layout, &found, &step).await {
                    Ok(_) if repeats > MAX_REFUSALS => {
                        return Err(Error::new(
                            ErrorKind::Unavailable,
                            "a change was accepted, but the table does not show it",
                        ));
                    }
                    Ok(change) => applied.changes.extend(change),
                    // A description can lag behind a change.
                    Err(error) if repeats < MAX_REFUSALS && may_be_a_race(&error) => {
                        tokio::time::sleep(Duration::from_secs(repeats.into())).await
                    }
                    Err(error) => return Err(error),
                }
            }

            latest = table.look().await?;
        }
    }
}

fn may_be_a_race(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ResourceInUse
            | ErrorKind::Throttled
            | ErrorKind::InvalidRequest
            | ErrorKind::TableNotFound
    )
}

fn next_step(
    plan: &Plan,
    layout: &Layout,
    found: &TableDescription,
    removals: &[String],
) -> Result<Option<Step>> {
    let (mut steps, mut blocked) = (Vec::new(), Vec::new());
    for name in
        removals.iter().filter(|name| layout.indexes.iter().all(|index| index.name != *name))
    {
        match found_indexes(found).find(|index| index.name == name) {
            Some(index) if index.is_global => steps.push(Step::Remove(name.clone())),
            Some(_) => {
                return Err(Error::request(format!(
                    "`{name}` is a local index, which lasts as long as its table"
                )));
            }
            None => {}
        }
    }
    for difference in &plan.differences {
        let index = difference.drift.as_ref().and_then(Drift::index).unwrap_or_default().to_owned();
        match (difference.remedy, &difference.drift) {
            (Remedy::ReplaceIndex, _) if removals.contains(&index) => {
                steps.insert(0, Step::Remove(index))
            }
            (Remedy::Apply, Some(Drift::TimeToLive { .. })) => steps.push(Step::Ttl),
            (Remedy::Apply, Some(Drift::Stream { .. })) => steps.push(Step::Stream),
            (Remedy::Apply | Remedy::Backfill, _) => steps.push(Step::Add(index)),
            _ => blocked.push(difference.clone()),
        }
    }
    if blocked.is_empty() {
        return Ok(steps.into_iter().next());
    }
    let drift: Vec<Drift> =
        blocked.iter().filter_map(|difference| difference.drift.clone()).collect();
    let blocked = Plan { differences: blocked, beyond_the_code: Vec::new(), ..plan.clone() };
    Err(Error::new(ErrorKind::Drift, format!("cannot apply: {blocked}"))
        .with(Details::Drift(drift)))
}

/// Gives the change in words, if this call made it.
async fn perform(
    table: &Table,
    schema: &Schema,
    layout: &Layout,
    found: &TableDescription,
    step: &Step,
) -> Result<Option<String>> {
    let update = table.client().sdk().update_table().table_name(table.name());
    let (update, change) = match step {
        Step::Ttl => {
            let (enabled, attribute) =
                table.turn_ttl_on(layout.ttl.as_deref().unwrap_or_default()).await?;
            return Ok(enabled.then(|| format!("turned on TTL on `{attribute}`")));
        }
        Step::Stream => (
            update.set_stream_specification(schema.stream_specification()),
            "turned on the stream".to_owned(),
        ),
        Step::Remove(name)
            if found_indexes(found).any(|index| index.name == name && index.vector.is_some()) =>
        {
            let delete = DeleteVectorIndexAction::builder().index_name(name).build().ok();
            let delete = VectorIndexUpdate::builder().set_delete(delete).build();
            (update.vector_index_updates(delete), format!("removed the index `{name}`"))
        }
        Step::Remove(name) => {
            let delete = DeleteGlobalSecondaryIndexAction::builder().index_name(name).build().ok();
            let delete = GlobalSecondaryIndexUpdate::builder().set_delete(delete).build();
            (update.global_secondary_index_updates(delete), format!("removed the index `{name}`"))
        }
        Step::Add(name) => {
            let index = layout
                .indexes
                .iter()
                .find(|index| index.name == name)
                .ok_or_else(lacks_description)?;
            (
                schema.adding_index(update, index, provisioned_units(found))?,
                format!("added the index `{name}`"),
            )
        }
    };
    table.sdk_call("UpdateTable", update.send()).await.map(|_| Some(change))
}
