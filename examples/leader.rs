//! Two workers elect a leader. The leader is killed, the other takes over, and a write that the first
//! had prepared is refused.
//!
//! ```text
//! cargo run --example leader
//! ```

use std::time::Duration;

use dynasharp::Lease;
use dynasharp::prelude::*;
use tokio::runtime::Runtime;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "REPORT")]
struct Report {
    author: String,
}

async fn lead(jobs: &Table, name: &str) -> dynasharp::Result<Lease> {
    let lease = jobs.lease("leader").duration(Duration::from_secs(2)).acquire().await?;
    println!("{name} leads with token {}", lease.token());
    let report = jobs.put(&Report { author: name.into() });
    jobs.client().transact_write().step(lease.check()).step(report).send().await?;
    Ok(lease)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Each runtime stands for a process.
    let (first, second) = (Runtime::new()?, Runtime::new()?);
    let client = second.block_on(Client::embedded())?;
    let jobs = client.table("Jobs");
    second.block_on(jobs.create_table().including::<Report>().send())?;

    let lease = first.block_on(lead(&jobs, "worker 1"))?;
    let late = client
        .transact_write()
        .step(lease.check())
        .step(jobs.put(&Report { author: "worker 1".into() }));
    if second.block_on(jobs.lease("leader").try_acquire())?.is_none() {
        println!("worker 2 must wait");
    }

    drop(first);
    println!("worker 1 is killed");

    second.block_on(async {
        let lease = lead(&jobs, "worker 2").await?;
        println!("worker 1's late write: {:?}", late.send().await.map_err(|error| error.kind()));
        let report =
            jobs.get(Report::key()).consistent().send().await?.ok_or("there is no report")?;
        println!("the report is by {}", report.author);
        Ok(lease.release().await?)
    })
}
