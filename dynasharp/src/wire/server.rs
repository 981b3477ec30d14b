//! The server's side of the protocol, as far as the fault injector plays it.

use serde_json::{Value as Json, json};

pub(crate) fn error(code: &str) -> Json {
    json!({ "__type": format!("com.amazonaws.dynamodb.v20120810#{code}"), "message": "injected fault" })
}

/// The answer to a request whose first item is in another transaction.
pub(crate) fn conflict(request: &Json) -> Json {
    let Some(steps) = request["TransactItems"].as_array() else {
        return error("TransactionConflictException");
    };
    let reason = |step| json!({ "Code": if step == 0 { "TransactionConflict" } else { "None" } });
    let mut reply = error("TransactionCanceledException");
    reply["CancellationReasons"] = (0..steps.len()).map(reason).collect();
    reply
}

/// The keys or writes of a batch's one table.
fn work(tables: &mut Json) -> Option<&mut Vec<Json>> {
    match tables.as_object_mut()?.values_mut().next()? {
        Json::Array(writes) => Some(writes),
        get => get["Keys"].as_array_mut(),
    }
}

/// The work that has been taken out of a batch request.
pub(crate) struct Withheld(Json);

impl Withheld {
    /// Takes the last `count` items of a batch, and tells whether any are left in it.
    pub(crate) fn take(request: &mut Json, count: usize) -> Option<(Self, bool)> {
        let mut taken = request["RequestItems"].clone();
        let (kept, withheld) = work(&mut request["RequestItems"]).zip(work(&mut taken))?;
        *withheld = kept.split_off(kept.len().saturating_sub(count));
        Some((Self(taken), !kept.is_empty()))
    }

    /// Reports the work as unprocessed, beside what the server itself left over.
    pub(crate) fn add_to(mut self, reply: &mut Json, is_get: bool) {
        let left = &mut reply[if is_get { "UnprocessedKeys" } else { "UnprocessedItems" }];
        if let Some((withheld, more)) = work(&mut self.0).zip(work(left)) {
            withheld.append(more);
        }
        *left = self.0;
    }
}
