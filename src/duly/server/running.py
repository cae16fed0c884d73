"""Starts the server, and says what to try."""

import ipaddress
import signal
import socket
import sys
from contextlib import closing

import uvicorn

from duly.access.keys import ensure_admin_key
from duly.maintenance.startup import start
from duly.runs.worker import Worker
from duly.schema.errors import UnavailableError
from duly.schema.settings import Settings
from duly.server.app import create_app
from duly.server.session import sign_in_link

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
            runtime.interpreter.load()
            config = uvicorn.Config(
                create_app(runtime), log_config=None, access_log=False, timeout_graceful_shutdown=20
            )
            server = uvicorn.Server(config)
            # uvicorn raises its signal again when it is done, which would end the process before the worker.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
            created = ensure_admin_key(runtime, admin.project_id)
            shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            url = f"http://{shown}:{listener.getsockname()[1]}"
            print(f"Duly is serving on {url}\nAPI docs: {url}/docs\nConsole: {url}/console")
            if settings.gateway_url:
                print(f"Gateway: {url}/openai/v1")
            # A link that signs in has no place in a log, unless the admin key is being shown there anyway.
            if ipaddress.ip_address(listener.getsockname()[0]).is_loopback and (sys.stdout.isatty() or created):
                print(f"Playground, signed in for the next hour: {url}{sign_in_link(runtime, admin)}")
            else:
                print(f"Playground: {url}/playground")
            if created:
                print(f"Admin key, shown only now: {created}")
            print(_NEXT.format(url=url, key=created or "...  # lost it? duly keys create --role admin"), flush=True)
            server.run([listener])
