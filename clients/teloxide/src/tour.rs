//! Waits for a message, echoes it, uploads a photo to its chat and downloads the photo again.

use std::path::Path;

use teloxide_core::net::Download;
use teloxide_core::prelude::*;
use teloxide_core::types::{InputFile, Message, UpdateKind};

use crate::Result;

const LONG_POLL_SECONDS: u32 = 10;

pub async fn run(bot: &Bot, photo_path: &Path, download_path: &Path) -> Result<()> {
    let message = next_message(bot).await?;
    let text = message.text().ok_or("the message has no text")?;
    bot.send_message(message.chat.id, format!("echo: {text}")).await?;

    let sent = bot.send_photo(message.chat.id, InputFile::file(photo_path)).await?;
    let largest = sent
        .photo()
        .and_then(|sizes| sizes.iter().max_by_key(|size| size.width * size.height))
        .ok_or("sendPhoto returned no photo")?;

    let file = bot.get_file(largest.file.id.clone()).await?;
    let mut contents = Vec::new();
    bot.download_file(&file.path, &mut contents).await?;
    Ok(std::fs::write(download_path, contents)?)
}

async fn next_message(bot: &Bot) -> Result<Message> {
    let mut offset = 0;
    loop {
        for update in bot.get_updates().offset(offset).timeout(LONG_POLL_SECONDS).await? {
            offset = update.id.as_offset();
            match update.kind {
                UpdateKind::Message(message) => return Ok(message),
                // teloxide returns an update it cannot parse as a success; skipping it would hang.
                UpdateKind::Error(raw) => return Err(format!("unreadable update: {raw}").into()),
                _ => {}
            }
        }
    }
}
