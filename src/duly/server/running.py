"""Starts the server, and says what to try."""

import socket
from contextlib import closing

import uvicorn

from duly.core.errors import UnavailableError
from duly.core.settings import Settings
from duly.pipeline.worker import Worker
from duly.server.app import create_app
from duly.services.keys import ensure_admin_key
from duly.services.startup import start

_NEXT = """
Try it:
  export DULY_API_KEY={key}
  curl {url}/v1/remember -H "Authorization: Bearer $DULY_API_KEY" \\
    -d '{{"user_id": "mira", "content": "Mira prefers an upright pegbox rake."}}'
  curl {url}/v1/recall -H "Authorization: Bearer $DULY_API_KEY" \\
    -d '{{"user_id": "mira", "query": "Suggest a pegbox rake"}}'
"""


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise UnavailableError(f"Cannot listen on {host}:{port}: {cause}; try another --port.") from None


def run(settings: Settings, host: str, port: int) -> None:
    with _listen(host, port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        runtime, admin = start(settings)
        with closing(runtime), Worker(runtime):
            runtime.embedder.embed(["The first request should not wait for the model."])
            created = ensure_admin_key(runtime, admin.project_id)
            shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            url = f"http://{shown}:{listener.getsockname()[1]}"
            print(f"Duly is serving on {url}\nAPI docs: {url}/docs")
            if created:
                print(f"Admin key, shown only now: {created}")
            print(
                _NEXT.format(url=url, key=created or "...  # lost it? duly keys create --role admin"),
                flush=True,
            )
            config = uvicorn.Config(create_app(runtime), log_level="warning", access_log=False)
            uvicorn.Server(config).run([listener])
