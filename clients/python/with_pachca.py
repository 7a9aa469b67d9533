"""Drives pachca-sdk, unmodified and at its default settings."""

from collections.abc import Awaitable

from pachca.client import PachcaClient
from pachca.models import (
    ApiError,
    ListChatMessagesParams,
    Message,
    MessageCreateRequest,
    MessageCreateRequestMessage,
    MessageEntityType,
    MessageUpdateRequest,
    MessageUpdateRequestMessage,
    UserCreateRequest,
    UserCreateRequestUser,
)

from sdk_commands import at_once, in_quick_turn, run, send_to_five_chats


def connect(base_url: str) -> PachcaClient:
    return PachcaClient("s3cret", base_url=f"{base_url}/api/shared/v1")


async def send(
    client: PachcaClient,
    recipient: int,
    text: str,
    kind: MessageEntityType = MessageEntityType.DISCUSSION,
) -> Message:
    message = MessageCreateRequestMessage(entity_id=recipient, entity_type=kind, content=text)
    return await client.messages.create_message(MessageCreateRequest(message=message))


async def fifty(base_url: str) -> list[str]:
    client = connect(base_url)

    async def send_text(chat: int, text: str) -> str:
        return (await send(client, chat, text)).content

    return await send_to_five_chats(send_text, each=10)


async def outlast(base_url: str) -> list[str]:
    client = connect(base_url)

    async def send_text(text: str) -> str:
        return (await send(client, 7, text)).content

    return await at_once(send_text, 40)


async def stream(base_url: str) -> list[str]:
    client = connect(base_url)
    sent = await send(client, 7, "…")

    async def edit(text: str) -> str:
        change = MessageUpdateRequest(message=MessageUpdateRequestMessage(content=text))
        return (await client.messages.update_message(sent.id, change)).content

    return await in_quick_turn(edit)


async def error_of(call: Awaitable[object]) -> dict[str, object] | None:
    try:
        await call
    except ApiError as error:
        [item] = error.errors
        return {"key": item.key, "code": item.code.value, "payload": item.payload}
    return None


async def refusals(base_url: str) -> dict[str, object]:
    """Expects a guard that allows two messages a day in a chat, and one invitation."""
    client = connect(base_url)
    first = await send(client, 7, "first")
    thread = await client.threads.create_thread(first.id)
    await send(client, thread.id, "second", MessageEntityType.THREAD)
    invitation = UserCreateRequest(user=UserCreateRequestUser(email="a@example.com"))
    await client.users.create_user(invitation)

    # The SDK sits out the short refusals among these by itself.
    reads = 0
    for _ in range(15):
        page = await client.messages.list_chat_messages(ListChatMessagesParams(chat_id=7))
        reads += len(page.data)
    return {
        "reads": reads,
        "daily": await error_of(send(client, 7, "third")),
        "invitation": await error_of(client.users.create_user(invitation)),
    }


if __name__ == "__main__":
    run({"fifty": fifty, "outlast": outlast, "stream": stream, "refusals": refusals})
