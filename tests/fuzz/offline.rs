//! A table whose replies the target scripts.

use dynasharp::sdk::config::retry::RetryConfig;
use dynasharp::testing::{Fault, Faults, SentRequest};
use dynasharp::{Client, Table};
use tokio::runtime::{Builder, Runtime};

thread_local! {
    static RUNTIME: Runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    static OFFLINE: (Table, Faults) = {
        let faults = Faults::new();
        let config = faults.offline().into_builder().retry_config(RetryConfig::disabled()).build();
        (Client::new(&config).table("Fuzz"), faults)
    };
}

/// Runs a command whose next request, if no earlier reply is left over, gets `reply`.
pub fn answered<T>(reply: &str, command: impl AsyncFnOnce(&Table) -> T) -> (T, Vec<SentRequest>) {
    OFFLINE.with(|(table, faults)| {
        if faults.unused() == 0 {
            faults.script([Fault::reply(reply)]);
        }
        (RUNTIME.with(|runtime| runtime.block_on(command(table))), faults.take_requests())
    })
}
