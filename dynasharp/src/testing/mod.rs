//! Fault injection and a log of requests, in front of any endpoint, and a clock for tests.
//!
//! ```
//! # #[tokio::main] async fn main() -> dynasharp::Result<()> {
//! use dynasharp::prelude::*;
//! use dynasharp::testing::{Fault, Faults};
//!
//! let embedded = Client::embedded().await?;
//! let faults = Faults::new();
//! let client = Client::new(&faults.in_front_of(embedded.engine().expect("embedded").config()));
//! let table = client.table("Counters").with_partition_key("id");
//! table.create_table().send().await?;
//!
//! faults.script([Fault::DropAfter]);
//! let key = Item::new().with("id", "visits".to_owned())?;
//! let error = table.upsert(&key).add(Item::attribute("n").typed::<u64>(), 1).send().await.unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
//! assert_eq!(faults.take_operations(), ["CreateTable", "UpdateItem"]);
//! # Ok(()) }
//! ```

mod clock;
mod fault;
mod injector;

pub use clock::Clock;
pub use fault::Fault;
pub use injector::{Faults, SentRequest};
