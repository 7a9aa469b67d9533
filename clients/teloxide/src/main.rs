//! A bot on teloxide at its default settings, with only the base URL changed.

mod burst;
mod race;
mod tour;

use std::process::ExitCode;

use teloxide_core::Bot;
use teloxide_core::types::ChatId;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: teloxide-client tour BASE_URL TOKEN PHOTO_PATH DOWNLOAD_PATH
       teloxide-client burst BASE_URL TOKEN CHAT_ID COUNT
       teloxide-client race BASE_URL TOKEN";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: &[String]) -> Result<()> {
    let [command, base_url, token, rest @ ..] = arguments else {
        return Err(USAGE.into());
    };
    let bot = Bot::new(token).set_api_url(base_url.parse()?);
    match (command.as_str(), rest) {
        ("tour", [photo, download]) => tour::run(&bot, photo.as_ref(), download.as_ref()).await,
        ("burst", [chat_id, count]) => {
            burst::run(&bot, ChatId(chat_id.parse()?), count.parse()?).await;
            Ok(())
        }
        ("race", []) => race::run(bot).await,
        _ => Err(USAGE.into()),
    }
}
