//! The types that DynamoDB has.

use std::fmt;

use super::Value;

/// The ten types of a stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AttributeType {
    /// A string.
    S,
    /// A number.
    N,
    /// Bytes.
    B,
    /// A boolean.
    Bool,
    /// The null value.
    Null,
    /// A list.
    L,
    /// A map.
    M,
    /// A set of strings.
    Ss,
    /// A set of numbers.
    Ns,
    /// A set of byte strings.
    Bs,
}

impl AttributeType {
    /// DynamoDB's name for the type, such as `SS`.
    pub const fn as_str(self) -> &'static str {
        ["S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS"][self as usize]
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        use AttributeType::*;
        let is_named = |tag: &Self| super::same_text(tag.as_str(), name);
        [S, N, Ss, Ns, L, M, Null, B, Bool, Bs].into_iter().find(is_named)
    }

    pub(crate) fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::S(_) => Self::S,
            Value::N(_) => Self::N,
            Value::B(_) => Self::B,
            Value::Bool(_) => Self::Bool,
            Value::Null(_) => Self::Null,
            Value::L(_) => Self::L,
            Value::M(_) => Self::M,
            Value::Ss(_) => Self::Ss,
            Value::Ns(_) => Self::Ns,
            Value::Bs(_) => Self::Bs,
            _ => return None,
        })
    }

    /// The type of a set of such values.
    pub(crate) const fn set(self) -> Option<Self> {
        match self {
            Self::S => Some(Self::Ss),
            Self::N => Some(Self::Ns),
            Self::B => Some(Self::Bs),
            _ => None,
        }
    }
}

impl fmt::Display for AttributeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
