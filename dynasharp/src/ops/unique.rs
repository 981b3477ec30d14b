//! `get` by a unique value: its claim, and then the claim's owner.

use std::marker::PhantomData;

use super::get::{Taken, Way};
use super::stored::{Address, read_together};
use super::{Findable, Get, Table, Tx};
use crate::debug::opaque_debug;
use crate::entity::auxiliary::Site;
use crate::entity::{DynamoEntity, Readable, UniqueMeta};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Attributes, Decoder, Scalar};
use crate::write::claim;

/// How often a value may change hands during one get.
const MAX_HANDOVERS: usize = 100;

/// A value of a `unique` constraint, by which [`Table::get`] finds the item that has it.
///
/// ```
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "USER#{id}", unique(by_email, key = "EMAIL#{email:fold}"))]
/// struct User { id: u32, email: String }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # let users = Client::embedded().await?.table("Users");
/// # users.create_table().including::<User>().send().await?;
/// users.create(&User { id: 7, email: "ann@example.com".into() }).send().await?;
/// let found = users.get(User::by_email("Ann@Example.com")).send().await?;
/// assert_eq!(found.map(|user| user.id), Some(7));
///
/// let twin = users.create(&User { id: 8, email: "ANN@example.com".into() }).send().await;
/// assert_eq!(twin.unwrap_err().constraint(), Some("by_email"));
/// # Ok(()) }
/// ```
pub struct UniqueKey<E>(Result<ByValue>, PhantomData<fn() -> E>);

/// A [`Get`] that names its item by a [`UniqueKey`].
#[derive(Clone)]
pub struct ByValue {
    unique: &'static UniqueMeta,
    /// `None` if one of the values is, which no item can be found by.
    text: Option<String>,
}

opaque_debug! {
    [E] UniqueKey<E>;
    [] ByValue;
}

impl<E> Clone for UniqueKey<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<E> UniqueKey<E> {
    /// `values` has one for each input of the template, by its name.
    #[doc(hidden)]
    pub fn new(unique: &'static UniqueMeta, values: &[(&str, Result<Scalar<'_>>)]) -> Self {
        let text = unique.text_from(|input| {
            let value = values.iter().find(|(name, _)| *name == input.name).map(|(_, value)| value);
            let value = value.ok_or_else(|| Error::request("the unique key lacks a value"))?;
            value.as_ref().map(Scalar::borrowed).map_err(|error| error.clone().in_field(input.name))
        });
        Self(text.map(|text| ByValue { unique, text }), PhantomData)
    }
}

#[diagnostic::do_not_recommend]
impl<E: DynamoEntity> Findable for UniqueKey<E> {
    type Found = E;
    type By = ByValue;

    fn into_way(self, _: &Table) -> Result<ByValue> {
        self.0.map_err(|error| error.in_entity(E::META.name))
    }
}

#[diagnostic::do_not_recommend]
impl<E: DynamoEntity> Findable for &UniqueKey<E> {
    type Found = E;
    type By = ByValue;

    fn into_way(self, table: &Table) -> Result<ByValue> {
        self.clone().into_way(table)
    }
}

impl<T: Readable> Get<T, ByValue> {
    fn claim_at(&self, site: &Site) -> Result<Option<Address>> {
        let key = self.way()?.text.as_deref().map(|text| claim::key(site, text)).transpose()?;
        Ok(key.map(|key| Address::new(self.table.home(), key)))
    }

    fn owner_of(&self, claim: Option<&Attributes>) -> Result<Option<Address>> {
        let key = claim.map(|claim| claim::owner(T::MEMBERS[0].entity, claim)).transpose()?;
        Ok(key.map(|key| Address::new(&self.table, key)))
    }

    /// A claim is only a pointer, so the item must have the value itself.
    fn read_owner(&self, item: &Attributes) -> Result<Taken<T>> {
        let ByValue { unique, text } = self.way()?;
        let taken = self.read_as(&mut Decoder::item(item), None)?;
        Ok(taken.filter(|(meta, _)| unique.text_in(meta, item).map_or(true, |own| own == *text)))
    }
}

impl Way for ByValue {
    fn first_request<T: Readable>(get: &Get<T, Self>) -> Result<String> {
        let site = get.table.known_site(Some(T::MEMBERS[0].entity))?;
        let site = site.ok_or_else(|| {
            Error::request("the auxiliary table's key is not known yet: open it `with_keys`")
        })?;
        let claim = get
            .claim_at(&site)?
            .ok_or_else(|| Error::request("a get by `None` makes no request"))?;
        claim.request(get.consistent).map(|body| get.settings.show(get.table.client(), body))
    }

    async fn send<T: Readable>(get: &Get<T, Self>) -> Result<Option<T>> {
        let session = &get.settings.start();
        let site = get.table.site(Some(T::MEMBERS[0].entity), session).await?;
        let Some(claim) = get.claim_at(&site)? else { return Ok(None) };
        let stored = claim.read(session, get.consistent).await?;
        let Some(mut owner) = get.owner_of(stored.as_ref())? else { return Ok(None) };
        let take = |item: Option<&Attributes>| item.map_or(Ok(None), |item| get.read_owner(item));
        if let Some((_, found)) = take(owner.read(session, get.consistent).await?.as_ref())? {
            return found.map(Some);
        }
        // The value may have changed hands between the two reads, and so never have been free.
        for _ in 0..MAX_HANDOVERS {
            let both = read_together(session, &[&claim, &owner]).await?;
            match (take(both[1].as_ref())?, get.owner_of(both[0].as_ref())?) {
                (Some((_, found)), _) => return found.map(Some),
                (None, Some(next)) if next.key != owner.key => owner = next,
                (None, _) => return Ok(None),
            }
        }
        Err(Error::new(ErrorKind::Contended, "the value changed hands before every read"))
    }

    async fn watch<T: Readable>(get: &Get<T, Self>, tx: &Tx) -> Result<Option<T>> {
        let site = get.table.site(Some(T::MEMBERS[0].entity), tx.session()).await?;
        let Some(claim) = get.claim_at(&site)? else { return Ok(None) };
        let stored = tx
            .read(get, claim, true, Vec::new(), |item| Ok(Some((site.keys, Ok(item.clone())))))
            .await?;
        let deciding = T::MEMBERS[0].entity.attributes_of(get.way()?.unique.key.sources);
        match get.owner_of(stored.as_ref())? {
            Some(owner) => {
                tx.read(get, owner, get.include_expired, deciding, |item| get.read_owner(item))
                    .await
            }
            None => Ok(None),
        }
    }
}
