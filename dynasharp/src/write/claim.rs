//! A claim: the item that holds a unique value for its owner. docs/stored-format.md has its form.
//!
//! A claim is only a pointer, since an owner can expire, or be changed by code that knows no claims.
//! It counts while its owner still has the value.

use crate::entity::auxiliary::Site;
use crate::entity::{EntityMeta, Envelope, Expiry, SetMember, UniqueMeta};
use crate::error::{Details, Error, ErrorKind, Result};
use crate::expr::{RawPath, Test};
use crate::key::{Format, PrimaryKey};
use crate::value::{Attributes, Decoder, Value, dynamic};

const KIND: &str = "claim";
const OWNER: &str = "$owner";
const EVIDENCE: &str = "$evidence";
const TTL: &str = "$ttl";

/// A value that an item has.
#[derive(Clone)]
pub(crate) struct Claim {
    pub(crate) unique: &'static UniqueMeta,
    pub(crate) text: String,
    /// The attributes that give it, NULL where absent. By them code that lacks the owner's type can
    /// tell whether it still has the value.
    pub(super) evidence: Attributes,
}

#[derive(Clone)]
pub(crate) enum Transfer {
    Take(Claim),
    Release(String),
}

impl Transfer {
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Take(Claim { text, .. }) | Self::Release(text) => text,
        }
    }
}

pub(crate) fn key(site: &Site, text: &str) -> Result<PrimaryKey> {
    site.key(KIND, text)
}

/// The key of a stored claim's owner. `meta` is any entity of the owner's table.
pub(crate) fn owner(meta: &EntityMeta, claim: &Attributes) -> Result<PrimaryKey> {
    let key = claim.get(OWNER).and_then(|key| meta.stored_key(key.as_m().ok()?).ok());
    key.ok_or_else(|| {
        Error::decode("the item at the key of a unique value's claim is not a claim of this table")
    })
}

pub(super) fn is_owned_by(owner: &PrimaryKey) -> Test {
    Test::unchanged(OWNER, Some(&Value::M(owner.to_attributes())))
}

impl Claim {
    pub(crate) fn of(
        meta: &EntityMeta,
        unique: &'static UniqueMeta,
        item: &Attributes,
    ) -> Result<Option<Self>> {
        let held =
            |name: &str| (name.to_owned(), item.get(name).cloned().unwrap_or(Value::Null(true)));
        let evidence = || meta.attributes_of(unique.key.sources).into_iter().map(held).collect();
        Ok(unique.text_in(meta, item)?.map(|text| Self { unique, text, evidence: evidence() }))
    }

    /// Those that an item must hold, each once.
    pub(super) fn wanted_by(meta: &EntityMeta, item: &Attributes) -> Result<Vec<Self>> {
        let claims = meta.rules.uniques.iter().map(|unique| Self::of(meta, unique, item));
        claims.collect::<Result<Vec<_>>>().map(Self::distinct)
    }

    /// Those that a stored item may hold, each once. A value that cannot be read was never claimed.
    pub(super) fn held_by(meta: &EntityMeta, item: &Attributes) -> Vec<Self> {
        Self::distinct(
            meta.rules.uniques.iter().filter_map(|unique| Self::of(meta, unique, item).ok()),
        )
    }

    fn distinct(claims: impl IntoIterator<Item = Option<Self>>) -> Vec<Self> {
        let mut kept: Vec<Self> = Vec::new();
        for claim in claims {
            kept.extend(claim.filter(|new| kept.iter().all(|old| old.text != new.text)));
        }
        kept
    }

    /// What the claim's item has beside its key.
    pub(super) fn attributes(
        &self,
        meta: &EntityMeta,
        owner: &PrimaryKey,
        site: &Site,
    ) -> Vec<(&'static str, Value)> {
        let discriminator =
            meta.discriminator.map(|(name, value)| (name.to_owned(), Value::S(value.to_owned())));
        let evidence = self.evidence.clone().into_iter().chain(discriminator).collect();
        let own = [(OWNER, Value::M(owner.to_attributes())), (EVIDENCE, Value::M(evidence))];
        let ttl = meta.ttl.map(|ttl| (TTL, Value::S(ttl.name.to_owned())));
        site.marks(KIND).chain(own).chain(ttl).collect()
    }

    pub(crate) fn refusal(&self) -> Error {
        let name = self.unique.name;
        Error::new(ErrorKind::NotUnique, format!("another item has this value of `{name}`"))
            .with(Details::Constraint(name))
    }

    /// `None` if the `owner` of the `stored` claim still has this value. Otherwise a test that holds for
    /// as long as that stays so.
    pub(crate) fn lapse(
        &self,
        meta: &'static EntityMeta,
        stored: &Attributes,
        owner: Option<&Attributes>,
        expiry: Expiry,
    ) -> Option<Test> {
        let is_ours = !meta.may_share_keys && owner.is_some_and(|item| is_of(meta, item));
        let recorded = stored.get(TTL).and_then(|name| name.as_s().ok()).map(String::as_str);
        // A table has one TTL attribute, which the owner may have gained since.
        let ttl = meta.ttl.map(|ttl| ttl.name).or(recorded.filter(|_| !is_ours));
        let expired = ttl.map(|name| super::rules::expired(name, expiry));
        let is_gone = Test::not_exists(RawPath::named(meta.partition.name)).or(Test::any(expired));
        let Some(owner) = owner.filter(|item| !is_gone.holds(item)) else { return Some(is_gone) };

        let nothing = Attributes::new();
        let evidence = stored.get(EVIDENCE).and_then(|map| map.as_m().ok()).unwrap_or(&nothing);
        let has_text = |unique: &&UniqueMeta| {
            unique.text_in(meta, owner).is_ok_and(|text| text.as_ref() == Some(&self.text))
        };
        let has_value = match is_ours {
            true => meta.rules.uniques.iter().any(has_text),
            false => evidence.iter().all(|(name, was)| self.is_alike(was, owner.get(name))),
        };
        let mut names = meta.attributes_of(if is_ours { meta.rules.unique_sources() } else { 0 });
        names.extend(meta.discriminator.map(|(name, _)| name));
        let names =
            names.into_iter().chain(dynamic::sorted(evidence).map(|(name, _)| name.as_str()));
        let names: std::collections::BTreeSet<&str> = names.collect();
        (!has_value).then(|| {
            is_gone
                .or(Test::all(names.into_iter().map(|name| Test::unchanged(name, owner.get(name)))))
        })
    }

    fn is_alike(&self, was: &Value, is: Option<&Value>) -> bool {
        let mut slots =
            self.unique.key.template().into_iter().flat_map(|template| template.slots());
        let folds =
            slots.any(|slot| matches!(slot.format, Format::Fold | Format::Lower | Format::Upper));
        match (was, is) {
            // It read as a default, which may have been written out since.
            (Value::Null(_), _) => true,
            (Value::S(was), Some(Value::S(is))) if folds => {
                caseless::canonical_caseless_match_str(was, is)
            }
            _ => dynamic::equal(was, is.unwrap_or(&Value::Null(true))),
        }
    }
}

pub(crate) fn is_of(entity: &'static EntityMeta, item: &Attributes) -> bool {
    let members = [SetMember { entity, fields: None }];
    Envelope::new(&members, None)
        .identify(&members, &mut Decoder::item(item))
        .is_ok_and(|member| member.is_some())
}
