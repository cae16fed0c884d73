"""Closes a request whose body has stopped arriving."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from duly.schema.errors import DulyError
from duly.server.api import problem


class CloseStalledUploads:
    def __init__(self, app: ASGIApp, seconds: float) -> None:
        self._app, self._seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        uploading, stalled = scope["type"] == "http", False

        async def receive_in_time() -> Message:
            nonlocal uploading, stalled
            if not uploading:
                return await receive()
            try:
                async with asyncio.timeout(self._seconds):
                    message = await receive()
            except TimeoutError:
                uploading, stalled = False, True
                response = problem(DulyError("The rest of the request did not arrive within DULY_TIMEOUT.", 408))
                response.headers["Connection"] = "close"
                await response(scope, receive, send)
                return {"type": "http.disconnect"}
            uploading = message.get("more_body", False)
            return message

        async def send_unless_stalled(message: Message) -> None:
            if not stalled:
                await send(message)

        await self._app(scope, receive_in_time, send_unless_stalled)
