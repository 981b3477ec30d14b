//! A careful hand-written mapping to the SDK's types: it moves strings and sizes maps in advance.

use std::collections::{BTreeMap, BTreeSet};

use dynasharp::AttributeValue as Value;

pub trait ByHand: Sized {
    /// `None` omits the attribute.
    fn store(&self) -> Option<Value>;

    fn load(value: Option<Value>) -> Option<Self>;
}

macro_rules! by_hand {
    ($($ty:ty: $variant:ident, |$this:ident| $store:expr, |$stored:ident| $load:expr;)*) => {$(
        impl ByHand for $ty {
            fn store(&self) -> Option<Value> {
                let $this = self;
                Some(Value::$variant($store))
            }

            fn load(value: Option<Value>) -> Option<Self> {
                let Value::$variant($stored) = value? else { return None };
                $load
            }
        }
    )*};
}

by_hand! {
    String: S, |text| text.clone(), |text| Some(text);
    bool: Bool, |flag| *flag, |flag| Some(flag);
    u32: N, |number| number.to_string(), |text| text.parse().ok();
    i64: N, |number| number.to_string(), |text| text.parse().ok();
    f64: N, |number| number.to_string(), |text| text.parse().ok();
    jiff::Timestamp: S, |time| time.to_string(), |text| text.parse().ok();
    uuid::Uuid: S, |id| id.to_string(), |text| text.parse().ok();
    bytes::Bytes: B, |bytes| bytes.to_vec().into(), |blob| Some(blob.into_inner().into());
    BTreeSet<String>: Ss, |set| set.iter().cloned().collect(), |set| Some(set.into_iter().collect());
    BTreeSet<u32>: Ns, |set| set.iter().map(u32::to_string).collect(), |set| set.iter().map(|text| text.parse().ok()).collect();
}

impl<T: ByHand> ByHand for Option<T> {
    fn store(&self) -> Option<Value> {
        self.as_ref()?.store()
    }

    fn load(value: Option<Value>) -> Option<Self> {
        value.map_or(Some(None), |value| T::load(Some(value)).map(Some))
    }
}

impl<T: ByHand> ByHand for Vec<T> {
    fn store(&self) -> Option<Value> {
        self.iter().map(T::store).collect::<Option<_>>().map(Value::L)
    }

    fn load(value: Option<Value>) -> Option<Self> {
        let Value::L(list) = value? else { return None };
        list.into_iter().map(|element| T::load(Some(element))).collect()
    }
}

impl<T: ByHand> ByHand for BTreeMap<String, T> {
    fn store(&self) -> Option<Value> {
        self.iter()
            .map(|(key, value)| Some((key.clone(), value.store()?)))
            .collect::<Option<_>>()
            .map(Value::M)
    }

    fn load(value: Option<Value>) -> Option<Self> {
        let Value::M(map) = value? else { return None };
        map.into_iter().map(|(key, value)| Some((key, T::load(Some(value))?))).collect()
    }
}

/// `spare` is room for the key attributes.
macro_rules! struct_by_hand {
    ($name:ident { $($field:ident),* } $spare:literal) => {
        impl $crate::hand::ByHand for $name {
            fn store(&self) -> Option<AttributeValue> {
                let mut map = dynasharp::Attributes::with_capacity([$(stringify!($field)),*].len() + $spare);
                $(map.extend(self.$field.store().map(|value| (stringify!($field).to_owned(), value)));)*
                Some(AttributeValue::M(map))
            }

            fn load(value: Option<AttributeValue>) -> Option<Self> {
                let AttributeValue::M(mut map) = value? else { return None };
                Some(Self { $($field: ByHand::load(map.remove(stringify!($field)))?),* })
            }
        }
    };
}
pub(crate) use struct_by_hand;
