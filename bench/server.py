"""A Bot API server at the far end of a simulated network, which records what reaches it."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from aiohttp import web

from limits import FloodControl
from scenarios import Message, Scenario
from users import Users

BOT = {
    "id": 123456,
    "is_bot": True,
    "first_name": "Race",
    "username": "race_bot",
    "can_join_groups": True,
    "can_read_all_group_messages": False,
    "supports_inline_queries": False,
    "can_connect_to_business": False,
    "has_main_web_app": False,
}
TOKEN = f"{BOT['id']}:race"


@dataclass(frozen=True)
class Arrival:
    message: Message
    at: float
    accepted: bool


class Server:
    def __init__(
        self, flood_control: FloodControl, users: Users, scenario: Scenario, seed: int
    ) -> None:
        self._users = users
        self.arrivals: list[Arrival] = []
        self._flood_control = flood_control
        self._latency = scenario.latency
        self._work = scenario.work
        self._random = random.Random(seed)

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[str]:
        """Serves on a free loopback port, and yields the base URL."""
        runner = web.ServerRunner(web.Server(self._handle, access_log=None))
        await runner.setup()
        try:
            # A full backlog would delay a burst of connections by a whole second.
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            host, port = runner.addresses[0]
            yield f"http://{host}:{port}"
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        method = request.path.removeprefix(f"/bot{TOKEN}/").lower()
        parameters = await read_parameters(request)

        if method == "getupdates":
            await asyncio.sleep(self._one_way_delay())
            updates = await self._users.poll(int(parameters.get("offset", 0)))
            await asyncio.sleep(self._one_way_delay())
            return success(updates)

        loop = asyncio.get_running_loop()
        response: asyncio.Future[web.Response] = loop.create_future()
        work_before, work_after = self._work_around_counting() if method != "getme" else (0, 0)
        arrives_at = loop.time() + self._one_way_delay() + work_before
        returns_at = arrives_at + self._one_way_delay()

        # Timers fire in order of their deadlines, and a call is judged as of its deadline,
        # so a timer that fires late on a busy machine changes no verdict.
        def arrive() -> None:
            response.set_result(self._answer(method, parameters, arrives_at))

        loop.call_at(arrives_at, arrive)
        await asyncio.sleep(returns_at - loop.time())
        answer = await response
        # A refusal takes no work.
        if work_after and answer.status == HTTPStatus.OK:
            await asyncio.sleep(work_after)
        return answer

    def _work_around_counting(self) -> tuple[float, float]:
        if self._work is None:
            return 0, 0
        seconds = self._work.median_seconds * self._random.lognormvariate(0, self._work.sigma)
        return (seconds, 0) if self._work.comes_before_counting else (0, seconds)

    def _one_way_delay(self) -> float:
        jitter = self._random.expovariate(1 / self._latency.mean_jitter_seconds)
        return self._latency.base_seconds + jitter

    def _answer(self, method: str, parameters: dict[str, Any], now: float) -> web.Response:
        if method == "getme":
            return success(BOT)
        if method != "sendmessage":
            return failure(404, "Not Found")
        try:
            message = Message(int(parameters["chat_id"]), int(parameters["text"]))
        except (KeyError, TypeError, ValueError):
            return failure(400, "Bad Request: chat_id and text must be numbers")

        self._users.start(now)
        retry_after = self._flood_control.judge(message.chat_id, now)
        self.arrivals.append(Arrival(message, now, accepted=retry_after is None))
        if retry_after is not None:
            return too_many_requests(retry_after)
        return success(describe(message, message_id=len(self.arrivals)))


async def read_parameters(request: web.BaseRequest) -> dict[str, Any]:
    is_json = request.content_type == "application/json" and request.body_exists
    body = await request.json() if is_json else await request.post()
    return {**body, **request.query}


def describe(message: Message, message_id: int) -> dict[str, object]:
    chat_type = "supergroup" if message.chat_id < 0 else "private"
    return {
        "message_id": message_id,
        "from": BOT,
        "chat": {"id": message.chat_id, "type": chat_type},
        "date": int(time.time()),
        "text": str(message.number),
    }


def success(result: object) -> web.Response:
    return web.json_response({"ok": True, "result": result})


def failure(status: int, description: str, **more: object) -> web.Response:
    body = {"ok": False, "error_code": status, "description": description, **more}
    return web.json_response(body, status=status)


def too_many_requests(retry_after: int) -> web.Response:
    description = f"Too Many Requests: retry after {retry_after}"
    response = failure(429, description, parameters={"retry_after": retry_after})
    response.headers["Retry-After"] = str(retry_after)
    return response
