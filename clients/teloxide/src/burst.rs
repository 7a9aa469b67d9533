//! Sends numbered texts to one chat all at once, with no retry, and prints what became of each.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::json;
use teloxide_core::prelude::*;

pub async fn run(bot: &Bot, chat: ChatId, count: usize) {
    let texts: Vec<String> = (0..count).map(|number| number.to_string()).collect();
    let outcomes = join_all(texts.iter().map(|text| bot.send_message(chat, text).send())).await;

    let mut delivered = Vec::new();
    let mut failed = BTreeMap::new();
    for (text, outcome) in texts.iter().zip(outcomes) {
        match outcome {
            Ok(_) => delivered.push(text),
            Err(error) => {
                // The debug form keeps the cause, such as a timeout, which the display form drops.
                failed.insert(text, format!("{error:?}"));
            }
        }
    }
    println!("{}", json!({ "delivered": delivered, "failed": failed }));
}
