//! The derives in hostile surroundings.

/// Every name that generated code might lean on means something else here.
#[deny(
    warnings,
    missing_docs,
    missing_debug_implementations,
    unused_qualifications,
    unused_results,
    unreachable_pub,
    trivial_casts,
    elided_lifetimes_in_paths
)]
#[deny(clippy::pedantic)]
#[no_implicit_prelude]
mod shadowed {
    #[expect(dead_code, non_camel_case_types, reason = "they exist to shadow")]
    mod names {
        pub(super) struct Option;
        pub(super) struct Result;
        pub(super) struct Some;
        pub(super) struct None;
        pub(super) struct Ok;
        pub(super) struct Err;
        pub(super) struct Default;
        pub(super) struct Clone;
        pub(super) struct From;
        pub(super) struct usize;
        pub(super) struct str;
        pub(super) struct bool;
        pub(super) struct dynasharp;
        pub(super) struct core;
    }
    pub(super) use ::dynasharp as renamed;
    #[expect(unused_imports, reason = "they exist to shadow")]
    use names::*;

    type Maybe<T> = ::std::option::Option<T>;
    type Text = ::std::string::String;

    #[derive(renamed::DynamoValue)]
    #[dynamo(crate = renamed)]
    pub(super) enum Shape<T> {
        Dot,
        One(T),
        Two(T, T),
        Named { value: Maybe<T> },
    }

    #[derive(::core::clone::Clone, renamed::DynamoValue)]
    #[dynamo(crate = renamed)]
    pub(super) enum Label {
        Ok,
        None,
    }

    #[derive(renamed::DynamoValue)]
    #[dynamo(crate = renamed)]
    pub(super) struct Inner {
        #[dynamo(default)]
        pub(super) input: u8,
    }

    #[derive(renamed::DynamoEntity)]
    #[dynamo(crate = renamed, partition_key = "{type}", sort_key = "{label}#{key}")]
    #[dynamo(key_type = Handle, key_fn = handle, partition_fn = of_type)]
    #[dynamo(global_index(r#match, partition_key = key))]
    pub(super) struct Thing {
        pub(super) r#type: Text,
        pub(super) label: Label,
        #[dynamo(handle = KEY_FIELD)]
        pub(super) key: u8,
        pub(super) shape: Shape<Inner>,
        #[dynamo(with = renamed::convert::NumberAsString)]
        pub(super) count: Maybe<u8>,
    }

    /// Takes the names that the options above have freed.
    impl Thing {
        pub(super) const KEY: u8 = 7;

        pub(super) fn key() -> u8 {
            Self::KEY
        }
    }

    #[derive(renamed::DynamoProjection)]
    #[dynamo(crate = renamed, entity = Thing)]
    pub(super) struct Part {
        #[dynamo(handle = KEY_FIELD)]
        pub(super) key: u8,
    }

    #[derive(renamed::DynamoEntitySet)]
    #[dynamo(crate = renamed)]
    pub(super) enum Set {
        Part(Part),
    }
}

#[test]
fn derives_need_no_prelude_and_clash_with_no_name() {
    use dynasharp::{DynamoEntity, Readable};
    use shadowed::{Inner, Label, Set, Shape, Thing};

    let thing = Thing {
        r#type: "t".into(),
        label: Label::None,
        key: Thing::key(),
        shape: Shape::One(Inner { input: 1 }),
        count: Some(2),
    };
    let stored = thing.to_item().unwrap();
    assert_eq!(
        [&stored["type"], &stored["sk"], &stored["count"]],
        ["t", "None#007", "2"].map(crate::support::text).each_ref()
    );
    let Set::Part(part) = Set::from_item(&stored).unwrap();
    assert_eq!(part.key, Thing::handle("t", Label::Ok, 7).key);
}
