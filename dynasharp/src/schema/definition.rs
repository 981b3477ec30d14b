//! [`Schema`]: the entities of a table, and its settings.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::{StreamViewType, TableClass};

use super::conflict::conflict_of_last;
use crate::entity::{Readable, SetMember};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Path, Step};
use crate::value::{Attributes, Class};

/// A table as the code wants it: the union of its entities, and its settings.
///
/// A mistake is kept until the schema is used, or until [`validate`](Self::validate).
///
/// ```
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// struct Login {
///     #[dynamo(partition_key)]
///     token: String,
/// }
///
/// let schema = Schema::new().including::<Login>().deletion_protection();
/// assert!(schema.to_terraform("Logins")?.contains("deletion_protection_enabled = true"));
/// # Ok::<(), dynasharp::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Schema {
    pub(crate) members: Vec<SetMember>,
    /// For each member, whether an item decodes as it.
    pub(crate) decoders: Vec<fn(&Attributes) -> Result<()>>,
    pub(super) provisioned: Option<(i64, i64)>,
    pub(super) index_capacity: BTreeMap<String, (i64, i64)>,
    pub(crate) stream: Option<StreamViewType>,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) table_class: Option<TableClass>,
    pub(super) deletion_protection: bool,
    pub(crate) time_to_live: Option<String>,
    pub(super) mistake: Option<Error>,
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let entities: Vec<_> = self.members.iter().map(|member| member.entity.name).collect();
        f.debug_struct("Schema").field("entities", &entities).finish_non_exhaustive()
    }
}

/// A TTL attribute: its name, or the handle of a top-level field.
pub trait TtlAttribute {
    #[doc(hidden)]
    fn into_name(self) -> Result<String>;
}

fn nested_ttl() -> Error {
    Error::request(
        "a TTL attribute must be at the top of the item; for a name that holds `.` or `[`, use `Item::attribute`",
    )
}

impl TtlAttribute for &str {
    fn into_name(self) -> Result<String> {
        if self.contains(['.', '[']) { Err(nested_ttl()) } else { Ok(self.to_owned()) }
    }
}

impl TtlAttribute for String {
    fn into_name(self) -> Result<String> {
        self.as_str().into_name()
    }
}

impl<E, T, C, R, P> TtlAttribute for Path<E, T, C, R, P> {
    fn into_name(self) -> Result<String> {
        match (&self.raw.root, self.raw.depth()) {
            (_, 2..) => Err(nested_ttl()),
            (Step::Field(field), _) if field.form.class != (Class::Epoch { per_second: 1 }) => {
                Err(Error::request("a TTL must be a time stored as epoch seconds")
                    .in_field(field.name))
            }
            _ => Ok(self.raw.attribute().to_owned()),
        }
    }
}

/// The options of a schema, for any type whose `edit_schema` reaches one.
macro_rules! schema_options {
    () => {
        /// Adds an entity, or every member of an entity set. Adding one twice changes nothing.
        pub fn including<T: $crate::Readable>(self) -> Self {
            self.edit_schema($crate::Schema::include::<T>)
        }

        /// Uses provisioned capacity instead of on-demand billing, for the table and for each
        /// global index. Both numbers are at least 1.
        pub fn provisioned(self, read: u32, write: u32) -> Self {
            self.edit_schema(|schema| schema.set_capacity(None, read, write))
        }

        /// Gives one global index of a provisioned table its own capacity.
        pub fn index_capacity(self, index: &str, read: u32, write: u32) -> Self {
            self.edit_schema(|schema| schema.set_capacity(Some(index), read, write))
        }

        /// Turns on the table's stream.
        pub fn stream(self, view: $crate::StreamViewType) -> Self {
            self.edit_schema(|schema| schema.set_stream(view))
        }

        /// Tags the table.
        pub fn tag(self, key: impl Into<String>, value: impl Into<String>) -> Self {
            self.edit_schema(|schema| schema.set_tag(key.into(), value.into()))
        }

        /// Sets the table's class.
        pub fn table_class(self, class: $crate::TableClass) -> Self {
            self.edit_schema(|schema| schema.set_class(class))
        }

        /// Makes DynamoDB refuse to delete the table.
        pub fn deletion_protection(self) -> Self {
            self.edit_schema($crate::Schema::protect)
        }

        /// Names the table's TTL attribute, in place of the one that the entities declare.
        pub fn time_to_live(self, attribute: impl $crate::schema::TtlAttribute) -> Self {
            self.edit_schema(|schema| schema.set_ttl(attribute.into_name()?))
        }
    };
}
pub(crate) use schema_options;

impl Schema {
    /// A schema with no entities, and on-demand billing.
    pub fn new() -> Self {
        Self::default()
    }

    schema_options!();

    /// Reports the first mistake.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::SchemaConflict`] names two entities that cannot share a table, and
    /// [`ErrorKind::InvalidRequest`] a bad setting.
    pub fn validate(&self) -> Result<()> {
        self.layout(None).map(drop)
    }

    pub(crate) fn edit_schema(mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if self.mistake.is_none() {
            self.mistake = change(&mut self).err();
        }
        self
    }

    pub(crate) fn include<T: Readable>(&mut self) -> Result<()> {
        for member in T::MEMBERS.iter().filter(|member| !member.entity.is_untyped()) {
            let decode: fn(&Attributes) -> Result<()> = |item| T::from_item(item).map(drop);
            match self.members.iter().position(|known| known.entity.is(member.entity)) {
                // The whole entity checks more of an item than a projection does.
                Some(known) if member.fields.is_none() => {
                    (self.members[known], self.decoders[known]) = (*member, decode)
                }
                Some(_) => {}
                None => {
                    self.members.push(*member);
                    self.decoders.push(decode);
                    if let Some(message) = conflict_of_last(&self.members, false) {
                        return Err(Error::new(
                            ErrorKind::SchemaConflict,
                            message.as_str().to_owned(),
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    pub(crate) fn set_capacity(
        &mut self,
        index: Option<&str>,
        read: u32,
        write: u32,
    ) -> Result<()> {
        let units = (read.into(), write.into());
        match index {
            Some(index) => drop(self.index_capacity.insert(index.to_owned(), units)),
            None => self.provisioned = Some(units),
        }
        require(read.min(write) >= 1, "read and write capacity are each at least 1")
    }

    pub(crate) fn set_stream(&mut self, view: StreamViewType) -> Result<()> {
        let view = self.stream.insert(view);
        let rule = "a stream's view is KEYS_ONLY, NEW_IMAGE, OLD_IMAGE or NEW_AND_OLD_IMAGES";
        require(StreamViewType::values().contains(&view.as_str()), rule)
    }

    pub(crate) fn set_tag(&mut self, key: String, value: String) -> Result<()> {
        let fits = (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256;
        self.tags.insert(key, value);
        require(
            fits && self.tags.len() <= 50,
            "a table has up to 50 tags, with keys of 1 to 128 characters and values of up to 256",
        )
    }

    pub(crate) fn set_class(&mut self, class: TableClass) -> Result<()> {
        let class = self.table_class.insert(class);
        require(
            TableClass::values().contains(&class.as_str()),
            "a table's class is STANDARD or STANDARD_INFREQUENT_ACCESS",
        )
    }

    pub(crate) fn protect(&mut self) -> Result<()> {
        self.deletion_protection = true;
        Ok(())
    }

    pub(crate) fn set_ttl(&mut self, name: String) -> Result<()> {
        let name = self.time_to_live.insert(name);
        require((1..=255).contains(&name.len()), "a TTL attribute's name has 1 to 255 bytes")
    }
}

pub(super) fn require(holds: bool, rule: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::request(rule)) }
}
