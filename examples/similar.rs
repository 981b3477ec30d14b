//! Finds help articles that are like a question. The embedding counts runs of three letters, so no
//! model is needed; a real program gets its vectors from one.
//!
//! ```text
//! cargo run --example similar
//! ```

use dynasharp::Vector;
use dynasharp::prelude::*;

const DIMENSIONS: usize = 256;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "ARTICLE#{id}")]
#[dynamo(vector_index(similar, vector = embedding, distance = cosine, partition_key = tenant, filters(kind)))]
struct Article {
    id: u32,
    tenant: String,
    kind: String,
    title: String,
    embedding: Vector<DIMENSIONS>,
}

/// With no vector in it, a search fetches none.
#[derive(DynamoProjection)]
#[dynamo(entity = Article)]
struct Title {
    title: String,
}

fn embed(text: &str) -> Vector<DIMENSIONS> {
    let mut counts = [0.0; DIMENSIONS];
    for run in text.to_lowercase().as_bytes().windows(3) {
        let hash = run.iter().fold(0, |hash, byte| hash * 31 + usize::from(*byte));
        counts[hash % DIMENSIONS] += 1.0;
    }
    counts.into()
}

#[tokio::main]
async fn main() -> dynasharp::Result<()> {
    let help = Client::embedded().await?.table("Help");
    help.create_table().including::<Article>().wait_until_active().send().await?;

    let articles = [
        ("acme", "faq", "Resetting a forgotten password"),
        ("acme", "faq", "Changing the delivery address"),
        ("acme", "faq", "Returning a damaged parcel"),
        ("acme", "news", "Passwords must now be longer"),
        ("globex", "faq", "I forgot my password"),
    ];
    let articles = (1..).zip(articles).map(|(id, (tenant, kind, title))| {
        let embedding = embed(title);
        Article { id, tenant: tenant.into(), kind: kind.into(), title: title.into(), embedding }
    });
    help.batch_write().put_all(articles).send().await?;

    for question in ["I forgot my password", "my parcel is damaged"] {
        let similar = Article::similar("acme", embed(question)).kind("faq");
        for hit in help.search(similar).select::<Title>().top(1).await? {
            println!("{question}: {} (distance {:.2})", hit.item.title, hit.score);
        }
    }
    Ok(())
}
