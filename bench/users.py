"""The users who write to the bot during a broadcast, as `getUpdates` shows them."""

import asyncio
import time

from scenarios import FIRST_USER_ID, FIRST_USER_WRITES_AFTER_SECONDS, SECONDS_BETWEEN_USERS


class Users:
    def __init__(self, count: int) -> None:
        self.wrote_at: dict[int, float] = {}
        self._count = count
        self._started = asyncio.Event()

    def start(self, now: float) -> None:
        """The first message of the broadcast sets them off."""
        if not self._started.is_set():
            first = now + FIRST_USER_WRITES_AFTER_SECONDS
            self.wrote_at = {
                FIRST_USER_ID + user: first + user * SECONDS_BETWEEN_USERS
                for user in range(self._count)
            }
            self._started.set()

    async def poll(self, offset: int) -> list[dict[str, object]]:
        """Waits for the update with this id, which is also its user's."""
        user = max(offset, FIRST_USER_ID)
        await self._started.wait()
        if user not in self.wrote_at:
            await asyncio.sleep(1)
            return []
        await asyncio.sleep(self.wrote_at[user] - asyncio.get_running_loop().time())
        chat = {"id": user, "type": "private"}
        message = {"message_id": 1, "date": int(time.time()), "chat": chat, "text": "hello"}
        return [{"update_id": user, "message": message}]
