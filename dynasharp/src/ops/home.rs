//! Finds where a table's claims and receipts are kept.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_dynamodb::config::Builder;
use aws_sdk_dynamodb::types::{KeyType, ScalarAttributeType};
use tokio::time::Instant;

use super::request::Session;
use super::{Table, lacks_description};
use crate::entity::auxiliary::{Site, no_room};
use crate::entity::{EntityMeta, untyped_meta};
use crate::error::{Error, ErrorKind, Result};
use crate::schema::bare_name;

/// TTL can be turned on later, and the control plane takes few questions.
const ASK_FOR_TTL_EVERY: Duration = Duration::from_secs(10 * 60);

impl Table {
    /// The table that holds this one's auxiliary items.
    pub(crate) fn home(&self) -> &Self {
        self.auxiliary().unwrap_or(self)
    }

    /// `None` if the key's names must be asked for. `entity` is one of this table.
    pub(crate) fn known_site(&self, entity: Option<&'static EntityMeta>) -> Result<Option<Site>> {
        let home = self.home();
        if !Arc::ptr_eq(&home.client().transport, &self.client().transport) {
            return Err(Error::request("the auxiliary table belongs to another client"));
        }
        let is_apart = home.name() != self.name();
        let neighbour = entity.filter(|_| !is_apart);
        neighbour.map_or(Ok(()), EntityMeta::check_room)?;
        let keys = neighbour.map(|meta| home.with_keys_of(meta).named_keys());
        let keys = keys.unwrap_or_else(|| home.named_keys().or(home.facts().keys.get().copied()));
        Ok(keys.map(|keys| Site {
            keys,
            serves: is_apart.then(|| bare_name(self.name()).to_owned()),
            discriminator: neighbour.and_then(|meta| meta.discriminator).map(|(name, _)| name),
        }))
    }

    pub(crate) async fn site(
        &self,
        entity: Option<&'static EntityMeta>,
        session: &Session,
    ) -> Result<Site> {
        loop {
            if let Some(site) = self.known_site(entity)? {
                return Ok(site);
            }
            let home = self.home().inside(session.watch.as_ref());
            let asking = home.facts().keys.get_or_try_init(|| home.text_keys());
            let late = || {
                Error::new(ErrorKind::Timeout, "the time limit passed while describing the table")
            };
            session.in_time(Box::pin(asking)).await.ok_or_else(late)??;
        }
    }

    async fn text_keys(&self) -> Result<&'static EntityMeta> {
        let table = self.describe().await?;
        let name = |role| {
            table
                .key_schema()
                .iter()
                .find(|key| key.key_type == role)
                .map(|key| key.attribute_name())
        };
        let (partition, sort) =
            (name(KeyType::Hash).ok_or_else(lacks_description)?, name(KeyType::Range));
        let mut definitions = table.attribute_definitions().iter();
        let is_key = |name| name == partition || Some(name) == sort;
        match definitions
            .any(|key| is_key(key.attribute_name()) && key.attribute_type != ScalarAttributeType::S)
        {
            true => {
                Err(no_room("its keys are not text").in_operation("DescribeTable", self.name()))
            }
            false => Ok(untyped_meta("", partition, sort)),
        }
    }

    /// The site of an item that belongs to no entity, and the `known` entities that it lives beside.
    pub(super) async fn site_among(
        &self,
        known: impl Iterator<Item = &'static EntityMeta>,
        session: &Session,
    ) -> Result<(Site, Vec<&'static EntityMeta>)> {
        let entities: Vec<_> = known
            .filter(|meta| !meta.is_untyped())
            .chain(self.home().facts().writers.iter())
            .collect();
        entities.iter().try_for_each(|entity| entity.check_room())?;
        Ok((self.site(entities.first().copied(), session).await?, entities))
    }

    /// The TTL attribute, if the table will say. An item without it is only kept for longer, which is no
    /// reason to fail.
    pub(super) async fn ttl_attribute(&self) -> Option<String> {
        let mut known = self.facts().ttl.lock().await;
        if known.as_ref().is_none_or(|(_, asked)| asked.elapsed() > ASK_FOR_TTL_EVERY) {
            let earlier = known.clone().and_then(|(name, _)| name);
            *known =
                Some((self.describe_ttl(Builder::new()).await.unwrap_or(earlier), Instant::now()));
        }
        known.clone().and_then(|(name, _)| name)
    }
}
