//! Any text, as a stream event: where no error is reported, no record may be missing.

#![no_main]

use dynasharp::Item;
use dynasharp::stream::{Change, StreamEvent};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let record = r#"{"eventName":"INSERT","dynamodb":{"Keys":{"k":{"S":"a"}},"NewImage":"#;
    let as_image = format!(r#"{{"Records":[{record}{text}}}}},{record}{{"k":{{"S":"a"}}}}}}}}]}}"#);
    for text in [text, &as_image] {
        let changes = StreamEvent::from_json(text)
            .and_then(|event| event.changes().collect::<Result<Vec<Change<Item>>, _>>());
        let Ok(changes) = changes else { continue };
        let event: serde_json::Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
        assert_eq!(changes.len(), event["Records"].as_array().unwrap().len());
    }
});
