"""A scripted OpenAI-compatible server. Its model says its prompt back."""

import asyncio
import json

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.support import completion


class Upstream:
    def __init__(self):
        self.asked, self.headers, self.failures, self.cancelled = [], [], [], 0
        self.holding = False  # While it is set, a stream stops after its first words, and a whole answer waits.
        self.app = Starlette(routes=[Route("/v1/{path:path}", self.answer, methods=["GET", "POST"])])

    async def answer(self, request):
        self.headers.append(request.headers)
        if request.method == "GET":
            return JSONResponse({"object": "list", "data": [{"id": "m", "object": "model"}]})
        self.asked.append(body := await request.json())
        if self.failures:
            return Response(*self.failures.pop(0))
        chat = "messages" in body
        name, text = f"{'chatcmpl-' if chat else 'resp_'}{len(self.asked)}", json.dumps(body)
        if body.get("stream"):
            return StreamingResponse(self.events(chat, name, text), media_type="text/event-stream")
        while self.holding:
            if await request.is_disconnected():
                self.cancelled += 1
                break
            await asyncio.sleep(0.02)
        output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
        return JSONResponse({**completion(text), "id": name, "novel": 1} if chat else {"id": name, "output": output})

    async def events(self, chat, name, text):
        def event(data):
            return f"data: {json.dumps(data)}\n\n"

        def words(piece):
            delta = {"id": name, "choices": [{"index": 0, "delta": {"content": piece}}]}
            return event(delta if chat else {"type": "response.output_text.delta", "delta": piece})

        yield event({"id": "", "choices": []} if chat else {"type": "response.created", "response": {"id": name}})
        yield words(text[:5])
        try:
            while self.holding:
                await asyncio.sleep(0.05)
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        yield words(text[5:])
        yield "data: [DONE]\n\n" if chat else event({"type": "response.completed", "response": {"id": name}})
