"""Servers, commands and small look-ups that many tests use."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import sqlalchemy as sa
import uvicorn

from duly.access.keys import ensure_admin_key
from duly.maintenance.startup import start
from duly.runs.worker import Worker
from duly.schema.settings import load_settings
from duly.server.app import create_app

ROOT = Path(__file__).parent.parent
ADMIN_KEY = "test-admin-key"
UPRIGHT = "Mira prefers an upright pegbox rake."
MAPLE = "Mira uses maple for violin necks."
ASK = "Suggest a pegbox rake for a student violin"
SHALLOWER = "Too upright. I want a shallower rake on student instruments."


def eventually(check, seconds=30):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@contextmanager
def serving_app(app, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving(store, **settings):
    """A real server on a thread. Yields its URL; ADMIN_KEY opens it."""
    runtime, admin = start(load_settings(store=store, api_key=ADMIN_KEY, **settings))
    with closing(runtime), Worker(runtime):
        ensure_admin_key(runtime, admin.project_id)
        with serving_app(create_app(runtime)) as url:
            yield url


@contextmanager
def stand_in(answer):
    """A loopback server. `answer(method, path, body, headers)` returns JSON, or (status, JSON[, headers])."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
            self.headers.raw = raw
            result = answer(self.command, self.path, json.loads(raw) if raw else None, self.headers)
            status, body, headers = (*result, {})[:3] if isinstance(result, tuple) else (200, result, {})
            data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_):
            if not isinstance(sys.exception(), ConnectionError):  # A client may give up waiting.
                raise

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Awaited:
    """Lets a synchronous test drive the async client."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return (lambda *args, **kwargs: asyncio.run(found(*args, **kwargs))) if callable(found) else Awaited(found)


def command(*arguments, check=True, env=None, **options):
    done = subprocess.run(
        [sys.executable, "-m", "duly", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=120,
        **options,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def save(duly, content, user_id="mira", **options):
    """Remember something, and return the memory's id."""
    return duly.remember(content, user_id=user_id, **options).changes[0].memory_id


def contents(duly, user_id="mira", **options):
    return sorted(memory.content for memory in duly.memories.list(user_id=user_id, limit=100, **options))


def actions(outcome):
    return sorted((change.action, change.memory.content if change.memory else None) for change in outcome.changes)


def correct(duly, query, correction, user_id="mira", **options):
    return duly.feedback(duly.recall(query, user_id=user_id).id, "thumbs_down", correction=correction, **options)


@contextmanager
def connected(store):
    url = store.replace("postgresql:", "postgresql+psycopg:") if "://" in store else f"sqlite:///{store}"
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        yield connection


def traces_of(store, marker):
    """The tables, found from the schema, and for SQLite the files, that hold the marker."""
    with connected(store) as connection:
        tables = sa.inspect(connection).get_table_names()
        found = [
            table
            for table in tables
            if marker.lower() in str(connection.exec_driver_sql(f'SELECT * FROM "{table}"').all()).lower()
        ]
    return found + (files_holding(store, marker) if "://" not in store else [])


def files_holding(store, marker):
    """Reads in another process: closing a file here would drop this process's SQLite locks."""
    script = "import sys; print(*(p for p in sys.argv[2:] if sys.argv[1].encode() in open(p, 'rb').read().lower()))"
    files = map(str, Path(store).parent.glob(f"{Path(store).name}*"))
    return subprocess.check_output([sys.executable, "-Sc", script, marker.lower(), *files], text=True).split()


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def say(duly, given, user_id="mira", status="completed", **options):
    """Add something, and return its finished run."""
    run = duly.runs.wait(duly.memories.add(given, user_id=user_id, **options).id, timeout=60)
    assert run.status == status, run.error
    return run


def completion(content, finish_reason="stop", **message):
    """An answer in the format of OpenAI's chat completions."""
    text = json.dumps(content) if isinstance(content, dict) else content
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def echo_facts(body):
    """What a model would answer that keeps every message as it is, and finds no conflicts."""
    asked = json.loads(body["messages"][-1]["content"])
    topic = asked["topics"][0]["name"] if "topics" in asked else None
    facts = [
        {"message": m["message"], "quote": m["text"], "topic": topic, "content": m["text"]}
        for m in asked.get("messages", ())
    ]
    return completion({"facts": facts, "verdicts": [], "text": ""})
