//! Whether a stored item holds the claims for its unique values.

use super::sweep::Sweep;
use crate::entity::{EntityMeta, UniqueMeta};
use crate::error::Result;
use crate::ops::request::Session;
use crate::ops::stored::{Address, read_together};
use crate::value::Attributes;
use crate::write::claim::{self, Claim};

/// A value that an item has without its claim.
pub(super) struct Unclaimed {
    pub(super) unique: &'static UniqueMeta,
    pub(super) text: String,
    /// Whether the claim's owner has the value too.
    pub(super) is_duplicate: bool,
}

impl Unclaimed {
    pub(super) fn describe(&self, entity: &EntityMeta) -> String {
        format!("{}: `{}`", entity.name, self.unique.name)
    }
}

impl Sweep {
    /// An expired item needs no claims, and a value that cannot be read has none.
    pub(super) async fn unclaimed(
        &self,
        entity: &'static EntityMeta,
        item: &Attributes,
        session: &Session,
    ) -> Result<Vec<Unclaimed>> {
        let (table, expiry, mut all) = (&self.table, self.table.expiry(), Vec::<Unclaimed>::new());
        let claim_in = |unique, item: &Attributes| {
            let is_live = !entity.ttl.is_some_and(|ttl| expiry.covers(item.get(ttl.name)))
                && !entity.disowns(item);
            Claim::of(entity, unique, item).ok().flatten().filter(|_| is_live)
        };
        for unique in entity.rules.uniques.iter().copied() {
            let wanted =
                claim_in(unique, item).filter(|new| all.iter().all(|old| old.text != new.text));
            let Some(wanted) = wanted else { continue };
            let site = table.site(Some(entity), session).await?;
            let own = Address::new(table, entity.stored_key(item)?);
            let at = Address::new(table.home(), claim::key(&site, &wanted.text)?);
            let owner_of = |stored: Option<&Attributes>| {
                stored.map(|stored| claim::owner(entity, stored)).transpose()
            };
            let owner = owner_of(at.read(session, true).await?.as_ref())?;
            if owner.as_ref() == Some(&own.key) {
                continue;
            }
            // A writer may have moved the value since the scan, and kept its claim right.
            let other = owner.clone().map(|key| Address::new(table, key));
            let now =
                read_together(session, &Vec::from_iter([&own, &at].into_iter().chain(&other)))
                    .await?;
            let has_value = now[0]
                .as_ref()
                .and_then(|item| claim_in(unique, item))
                .is_some_and(|now| now.text == wanted.text);
            let holder = owner_of(now[1].as_ref())?;
            if has_value && holder.as_ref() != Some(&own.key) {
                let is_kept = |stored: &Attributes| {
                    holder != owner
                        || wanted.lapse(entity, stored, now[2].as_ref(), expiry).is_none()
                };
                let is_duplicate = now[1].as_ref().is_some_and(is_kept);
                all.push(Unclaimed { unique, text: wanted.text, is_duplicate });
            }
        }
        Ok(all)
    }
}
