"""A small chat app that embeds the widget. With no model of its own, it shows the context that it would send.

DULY_CORS_ORIGINS=http://127.0.0.1:8001 duly serve
DULY_STORE=http://127.0.0.1:8000 DULY_API_KEY=... uvicorn examples.chat.app:create_app --factory --port 8001
"""

import html
import os
from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI
from fastapi.responses import HTMLResponse

from duly import Duly

USER = "demo"  # Take this from your own session, never from the request.


def reply(context: str, message: str) -> str:
    """Call your model here, with `context` in its system prompt."""
    return f"A model would now answer {message!r}, knowing this:\n{context or '(nothing yet)'}"


def create_app(server: str | None = None, api_key: str | None = None) -> FastAPI:
    server = server or os.environ["DULY_STORE"]
    app, duly = FastAPI(), Duly(server, api_key=api_key)

    @app.get("/", response_class=HTMLResponse)
    def page():
        return Path(__file__).with_name("index.html").read_text("utf-8").replace("DULY_URL", html.escape(server))

    @app.post("/token")
    def token():
        return duly.tokens.create(USER).token

    @app.post("/chat")
    def chat(message: Annotated[str, Body(embed=True)]):
        receipt = duly.recall(message, user_id=USER)
        answer = reply(receipt.context, message)
        duly.receipts.attach(receipt.id, output=answer)
        run = duly.memories.add([{"role": "user", "content": message}], user_id=USER)
        return {"answer": answer, "receipt_id": receipt.id, "run_id": run.id}

    return app
