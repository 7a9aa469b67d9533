"""A bot on synchronous pyTelegramBotAPI at its default settings, with only the base URL changed."""

from concurrent.futures import ThreadPoolExecutor

from telebot import TeleBot, apihelper
from telebot.types import InputFile, Message

from command_line import LONG_POLL_SECONDS, Burst, Tour, parse_command


def next_message(bot: TeleBot) -> Message:
    offset = None
    while True:
        for update in bot.get_updates(offset=offset, long_polling_timeout=LONG_POLL_SECONDS):
            message: Message | None = update.message
            if message:
                return message
            offset = update.update_id + 1


def run_tour(bot: TeleBot, tour: Tour) -> None:
    message = next_message(bot)
    bot.send_message(message.chat.id, f"echo: {message.text}")

    sent = bot.send_photo(message.chat.id, InputFile(tour.photo_path))
    largest = max(sent.photo or [], key=lambda size: size.width * size.height)
    file = bot.get_file(largest.file_id)
    if file.file_path is None:
        raise ValueError("getFile returned no file_path")
    tour.download_path.write_bytes(bot.download_file(file.file_path))


def run_burst(bot: TeleBot, burst: Burst) -> None:
    with ThreadPoolExecutor(max_workers=burst.count) as threads:
        sends = [threads.submit(bot.send_message, burst.chat_id, text) for text in burst.texts]
    burst.report(send.exception() or send.result() for send in sends)


def main(command: Tour | Burst) -> None:
    # The library leaves these two unannotated, so mypy takes them to be always None.
    apihelper.API_URL = command.base_url + "/bot{0}/{1}"  # type: ignore[assignment]
    apihelper.FILE_URL = command.base_url + "/file/bot{0}/{1}"  # type: ignore[assignment]
    bot = TeleBot(command.token)
    match command:
        case Tour():
            run_tour(bot, command)
        case Burst():
            run_burst(bot, command)


if __name__ == "__main__":
    main(parse_command())
