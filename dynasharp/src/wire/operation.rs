//! The item operations.

macro_rules! operations {
    ($($operation:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Operation {
            $($operation,)*
        }

        impl Operation {
            pub(crate) const COUNT: usize = [$(Self::$operation),*].len();

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$operation => stringify!($operation),)*
                }
            }

            pub(crate) fn target(self) -> &'static str {
                match self {
                    $(Self::$operation => concat!("DynamoDB_20120810.", stringify!($operation)),)*
                }
            }
        }
    };
}

operations! {
    GetItem PutItem UpdateItem DeleteItem Query Scan
    BatchGetItem BatchWriteItem TransactGetItems TransactWriteItems SearchVectors
}

impl Operation {
    #[inline]
    pub(crate) fn is_read(self) -> bool {
        use Operation::*;
        matches!(self, GetItem | Query | Scan | BatchGetItem | TransactGetItems | SearchVectors)
    }
}
