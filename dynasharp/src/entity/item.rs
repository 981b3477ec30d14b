//! The untyped entity.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, PoisonError};

use super::{
    DynamoEntity, EntityKey, EntityMeta, Envelope, IndexMeta, Keyed, Projected, Readable, SetMember,
};
use crate::error::Result;
use crate::key::{Fields, KeyAttribute, KeyForm};
use crate::value::json::Reader;
use crate::value::{
    Attributes, Codec, Decoder, DynamoValue, Encoder, Extra, MapWriter, Native, RecordMeta, Value,
    dynamic,
};

/// An item with no model: a map of attributes that works with every verb.
///
/// It is also its own key. Open the table [`with_keys`](crate::Table::with_keys) to say which
/// attributes those are.
///
/// ```
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// use dynasharp::prelude::*;
///
/// let table = Client::embedded().await?.table("Notes").with_partition_key("id");
/// table.create_table().send().await?;
///
/// let key = Item::new().with("id", "n1".to_owned())?;
/// table.upsert(&key).add(Item::attribute("views").typed::<u32>(), 1).send().await?;
/// let note = table.get(&key).send().await?.expect("just written");
/// assert_eq!(note.value::<u32>("views")?, Some(1));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item(Attributes);

impl Item {
    /// An item with no attributes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an attribute from any storable value. `None` and empty sets remove it.
    ///
    /// # Errors
    ///
    /// If DynamoDB could not hold the value.
    pub fn with<T: DynamoValue>(mut self, name: impl Into<String>, value: T) -> Result<Self> {
        let name = name.into();
        if Native::is_absent(&value) {
            self.0.remove(&name);
        } else {
            let stored = Encoder::to_value(1, |out| Native::encode(&value, out));
            let stored = stored.map_err(|error| error.in_field(&name))?;
            self.0.insert(name, stored);
        }
        Ok(self)
    }

    /// Reads an attribute as a `T`, if it is there.
    ///
    /// # Errors
    ///
    /// If the attribute is not a `T`.
    pub fn value<T: DynamoValue>(&self, name: &str) -> Result<Option<T>> {
        let decode = |stored| Native::decode(&mut Decoder::value(stored));
        self.0.get(name).map(decode).transpose().map_err(|error| error.in_field(name))
    }

    /// Parses an item from DynamoDB JSON, such as `{"id": {"S": "n1"}}`, or from a line of an
    /// export, which wraps that in `{"Item": ..}`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Decode`](crate::ErrorKind::Decode) if the text is not that.
    pub fn from_json(json: &str) -> Result<Self> {
        let start = Reader::new(json.trim_start_matches('\u{feff}'));
        let parse = |wrappers: &[&str], closing: &[&str]| {
            let mut json = start;
            wrappers.iter().try_for_each(|token| json.expect(token))?;
            let item = dynamic::read_item(&mut json)?;
            closing.iter().try_for_each(|token| json.expect(token))?;
            json.end().map(|()| Self(item))
        };
        let item = parse(&[], &[])
            .or_else(|error| parse(&["{", "\"Item\"", ":"], &["}"]).map_err(|_| error));
        item.map_err(|error| {
            error.causing(crate::ErrorKind::Decode, "the text is not one item in DynamoDB JSON")
        })
    }

    /// The item as DynamoDB JSON, with its attributes in name order.
    ///
    /// # Errors
    ///
    /// If DynamoDB could not hold a value.
    pub fn to_json(&self) -> Result<String> {
        let mut json = Vec::new();
        dynamic::write_item(&self.0, &mut json)?;
        Ok(crate::value::json::into_text(json))
    }
}

impl Deref for Item {
    type Target = Attributes;

    fn deref(&self) -> &Attributes {
        &self.0
    }
}

impl DerefMut for Item {
    fn deref_mut(&mut self) -> &mut Attributes {
        &mut self.0
    }
}

impl From<Attributes> for Item {
    fn from(attributes: Attributes) -> Self {
        Self(attributes)
    }
}

impl From<Item> for Attributes {
    fn from(item: Item) -> Self {
        item.0
    }
}

impl<N: Into<String>> FromIterator<(N, Value)> for Item {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(attributes: I) -> Self {
        Self(attributes.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

#[diagnostic::do_not_recommend]
impl Extra for Item {
    fn attributes(&self) -> &Attributes {
        self
    }
}

impl Fields for Attributes {
    fn source(&self, _: usize) -> Option<&dyn Any> {
        None
    }

    fn attribute(&self, name: &str) -> Option<&Value> {
        self.get(name)
    }
}

impl Keyed for Item {
    type Entity = Self;

    fn fields(&self) -> &dyn Fields {
        &self.0
    }
}

impl EntityKey for Item {}

impl Readable for Item {
    const MEMBERS: &'static [SetMember] = &[SetMember { entity: Self::META, fields: None }];

    fn read<'a>(_: usize, input: &mut Decoder<'a>, _: &mut Envelope<'a>) -> Result<Self> {
        dynamic::decode_entries(input).map(Self)
    }
}

const UNTYPED: EntityMeta = EntityMeta {
    is_broken: false,
    name: "Item",
    record: &RecordMeta { id: "", fields: &[], flattened: &[], has_extra: true, is_enum: false },
    sources: &[],
    partition: &KeyAttribute { name: "", form: KeyForm::Untyped, max_len: 2048, sources: 0 },
    sort: None,
    indexes: &[],
    index_keys: &[],
    derived_keys: &[],
    discriminator: None,
    ttl: None,
    version: None,
    first_version: None,
    constants: &[],
    may_share_keys: false,
    created_at: None,
    updated_at: None,
    rules: super::Rules::NONE,
};

impl DynamoEntity for Item {
    type Key = Self;
    type Version = ();
    type Declared = super::markers::Nothing;
    const META: &'static EntityMeta = &UNTYPED;

    fn write_fields(&self, map: &mut MapWriter<'_>) -> Result<()> {
        dynamic::write_attributes(self, map)
    }

    fn primary_key(&self) -> Self {
        self.clone()
    }

    fn key_from(_: &dyn Fields) -> Result<Self> {
        Err(crate::Error::request("an untyped key has no fields"))
    }

    fn parse_key(attributes: &Attributes) -> Result<Self> {
        Ok(Self(attributes.clone()))
    }

    fn to_item(&self) -> Result<Attributes> {
        Encoder::to_attributes(self.len(), |map| self.write_fields(map))
    }
}

impl EntityMeta {
    #[inline(always)]
    pub(crate) const fn is_untyped(&self) -> bool {
        matches!(self.partition.form, KeyForm::Untyped)
    }
}

/// Metadata for untyped items with these key names, whose one index has the same keys and is
/// called `index`. Each distinct set of names is kept for good, so that untyped items can share the
/// code of derived entities.
pub(crate) fn untyped_meta(
    index: &str,
    partition: &str,
    sort: Option<&str>,
) -> &'static EntityMeta {
    type Known = BTreeMap<(String, String, Option<String>), &'static EntityMeta>;
    static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());
    fn keep<T>(value: T) -> &'static T {
        Box::leak(Box::new(value))
    }
    let key = |name: &str, max_len| {
        keep(KeyAttribute {
            name: name.to_owned().leak(),
            form: KeyForm::Untyped,
            max_len,
            sources: 0,
        })
    };
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry((index.to_owned(), partition.to_owned(), sort.map(str::to_owned))).or_insert_with(
        || {
            let (partition, sort) = (key(partition, 2048), sort.map(|name| key(name, 1024)));
            let index = keep(IndexMeta {
                name: index.to_owned().leak(),
                method: "",
                is_global: true,
                partition: keep([partition]),
                sort: keep(sort).as_slice(),
                projected: Projected::All,
                when: None,
                membership: 0,
                vector: None,
            });
            keep(EntityMeta { partition, sort, indexes: keep([index]), ..UNTYPED })
        },
    )
}
