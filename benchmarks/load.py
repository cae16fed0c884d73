"""HTTP load on loopback, and the bare route that it is compared with."""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from urllib.parse import urlsplit

from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks import peers
from tests.support import closed_port, eventually

CLIENTS = 32
bare = FastAPI()


class Query(BaseModel):
    query: str


@bare.post("/v1/recall")
def only_embeds(body: Query):
    return {"dimensions": len(peers.embedder().embed([body.query])[0])}


@contextmanager
def bare_server():
    """Yields its URL."""
    port = closed_port()
    arguments = ["benchmarks.load:bare", "--port", str(port), "--log-level", "warning"]
    with subprocess.Popen([sys.executable, "-m", "uvicorn", *arguments]) as process:
        try:
            eventually(lambda: _listens(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def hammer(url, key, bodies, seconds):
    """Requests a second, and how many failed. Plain sockets keep the clients' own cost small."""
    address, statuses = urlsplit(url), Counter()

    async def client(deadline):
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        while time.monotonic() < deadline:
            body = json.dumps(next(bodies))
            headers = f"Host: x\r\nAuthorization: Bearer {key}\r\nContent-Type: application/json\r\n"
            headers += f"Content-Length: {len(body)}"
            writer.write(f"POST /v1/recall HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            statuses[head.split()[1]] += 1
        writer.close()

    async def run():
        await asyncio.gather(*(client(time.monotonic() + seconds) for _ in range(CLIENTS)))

    started = time.monotonic()
    asyncio.run(run())
    return statuses[b"200"] / (time.monotonic() - started), statuses.total() - statuses[b"200"]
