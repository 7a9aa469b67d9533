//! The race's sender for teloxide's `Throttle`. See `bench/senders.py`.

use futures_util::future::join_all;
use teloxide_core::adaptors::throttle::Limits;
use teloxide_core::prelude::*;

use crate::Result;

pub async fn run(bot: Bot) -> Result<()> {
    bot.get_me().await?;

    println!("ready");
    let messages: Vec<(ChatId, String)> = serde_json::from_reader(std::io::stdin().lock())?;

    let bot = bot.throttle(Limits::default());
    let sends = messages.into_iter().map(|(chat, text)| bot.send_message(chat, text).send());
    for error in join_all(sends).await.into_iter().filter_map(|outcome| outcome.err()) {
        eprintln!("teloxide: {error}");
    }
    Ok(())
}
