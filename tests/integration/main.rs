//! The one integration binary. Every test goes through the public API.
//!
//! Tests that need a server use the embedded engine, or `DYNASHARP_TEST_ENDPOINT` if that is set.

#[path = "../model/mod.rs"]
mod model;
mod support;

mod adopting;
mod batches;
mod cli;
mod company;
mod compile_errors;
mod conditions;
mod declared;
mod deleting;
mod editing;
mod evolution;
mod exports;
mod golden;
mod history;
mod hygiene;
mod interceptors;
mod interop;
mod keys;
mod leases;
mod legacy;
mod mappers;
mod migrating;
mod modify;
mod observing;
mod once;
mod paging_back;
mod privacy;
mod queries;
mod resuming;
mod retries;
mod rules;
mod senders;
mod serde_fields;
mod service;
mod speed;
mod spellings;
mod streams;
mod tables;
mod transact;
mod transactions;
mod updates;
mod values;
mod vectors;
mod wire;
mod write_model;
mod writes;
