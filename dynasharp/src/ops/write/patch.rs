//! Patches: a struct of optional changes, as a PATCH request has them.

use serde::de::{Error as _, Visitor};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Update;
use super::returning::Returning;
use crate::entity::DynamoEntity;
use crate::expr::Operand;
use crate::expr::role::Removable;

/// Changes to some of an entity's fields, for [`Update::patch`]. Derive it.
///
/// Each field has the name of one of the entity's. An `Option` keeps that field or sets it, and a
/// [`Patch`] can also remove it.
///
/// ```
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "USER#{id}")]
/// struct User { id: u32, name: String, motto: Option<String> }
///
/// #[derive(DynamoPatch)]
/// #[dynamo(entity = User)]
/// struct EditUser { name: Option<String>, motto: Patch<String> }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # let users = Client::embedded().await?.table("Users");
/// # users.create_table().including::<User>().send().await?;
/// users.create(&User { id: 7, name: "Ann".into(), motto: Some("Hi".into()) }).send().await?;
/// let edit = EditUser { name: None, motto: Patch::Remove };
/// let user = users.update(User::key(7)).patch(edit).return_new().send().await?;
/// assert_eq!((&*user.name, user.motto), ("Ann", None));
/// # Ok(()) }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a patch",
    note = "derive `DynamoPatch` for it, with `#[dynamo(entity = Entity)]`"
)]
pub trait DynamoPatch {
    /// The entity that it changes.
    type Entity: DynamoEntity;

    #[doc(hidden)]
    fn apply<R: Returning<Self::Entity>, O>(
        self,
        update: Update<Self::Entity, R, O>,
    ) -> Update<Self::Entity, R, O>;
}

/// A change to a field that can be removed. In JSON it is an absent member, a value, or `null`.
///
/// ```
/// use dynasharp::Patch;
///
/// #[derive(serde::Deserialize)]
/// struct Edit { #[serde(default)] motto: Patch<String> }
///
/// let motto = |json| serde_json::from_str::<Edit>(json).unwrap().motto;
/// assert_eq!(motto("{}"), Patch::Keep);
/// assert_eq!(motto(r#"{"motto": "Hi"}"#), Patch::Set("Hi".to_owned()));
/// assert_eq!(motto(r#"{"motto": null}"#), Patch::Remove);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Patch<T> {
    /// Leaves the field as it is.
    #[default]
    Keep,
    /// Gives it this value.
    Set(T),
    /// Removes it.
    Remove,
}

impl<T> Patch<T> {
    /// Whether it changes nothing, for `#[serde(skip_serializing_if = "Patch::is_keep")]`.
    pub fn is_keep(&self) -> bool {
        matches!(self, Self::Keep)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Patch<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Present<'a, T>(&'a mut Option<Patch<T>>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Present<'_, T> {
            type Value = ();

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a value or null")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
                let patch = self.0.insert(Patch::Keep);
                *patch = Option::deserialize(input)?.map_or(Patch::Remove, Patch::Set);
                Ok(())
            }
        }

        // serde gives an option `None` for an absent member too. Any other type gets this error.
        let is_absent = |error: &D::Error| {
            let sample = D::Error::missing_field("").to_string();
            error.to_string().starts_with(sample.trim_end_matches('`'))
        };
        let mut patch = None;
        match input.deserialize_newtype_struct("Patch", Present(&mut patch)) {
            Err(error) if patch.is_some() || !is_absent(&error) => Err(error),
            _ => Ok(patch.unwrap_or_default()),
        }
    }
}

impl<T: Serialize> Serialize for Patch<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Keep => Err(S::Error::custom(
                "`Patch::Keep` would read back as `Remove`; add `#[serde(skip_serializing_if = \"Patch::is_keep\")]`",
            )),
            Self::Set(value) => out.serialize_newtype_struct("Patch", &Some(value)),
            Self::Remove => out.serialize_newtype_struct("Patch", &None::<T>),
        }
    }
}

/// What a patch can hold for a field of type `T` and kind `K`.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "a patch cannot change a field of type `{T}` with a `{Self}`",
    label = "use an `Option` of the field's value, or a `Patch` of it if the field is optional"
)]
pub trait PatchField<T, K, P> {
    fn into_patch(self) -> Patch<T>;
}

#[diagnostic::do_not_recommend]
impl<T, K, P, V: Operand<T>> PatchField<T, K, P> for Option<V> {
    fn into_patch(self) -> Patch<T> {
        self.map_or(Patch::Keep, |value| Patch::Set(value.into_value()))
    }
}

#[diagnostic::do_not_recommend]
impl<T, K, P: Removable<K>, V: Operand<T>> PatchField<T, K, P> for Patch<V> {
    fn into_patch(self) -> Patch<T> {
        match self {
            Self::Keep => Patch::Keep,
            Self::Set(value) => Patch::Set(value.into_value()),
            Self::Remove => Patch::Remove,
        }
    }
}
