import ipaddress
import os
import sys
import uuid
from collections import Counter
from contextlib import ExitStack

import httpx2
import pytest

from duly import AsyncDuly, Duly
from tests.support import ADMIN_KEY, Awaited, connected, serving

POSTGRES = os.environ.get("DULY_TEST_POSTGRES")
OUTBOUND = []


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("DULY_") and not name.startswith("DULY_TEST_")]:
        if name != "DULY_MODEL_CACHE":
            del os.environ[name]
    with Duly(":memory:") as duly:  # Downloads the model, before the network is closed.
        duly.recall("ready")
    sys.addaudithook(_loopback_only)


def _loopback_only(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
    else:
        return
    if host not in (None, "localhost") and not (host[0] in "0123456789:" and ipaddress.ip_address(host).is_loopback):
        OUTBOUND.append(host)
        raise OSError(f"tests talk only to loopback, not to {host}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("DULY_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(
        report.longrepr[2].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", ())
    )
    for reason, count in reasons.most_common():
        terminalreporter.line(f"Skipped {count}: {reason}")


@pytest.fixture
def new_store(tmp_path):
    """Makes empty stores, of the kind "sqlite" or "postgres"."""
    databases = []

    def make(kind):
        name = f"duly_{uuid.uuid4().hex}"
        if kind == "sqlite":
            return str(tmp_path / f"{name}.db")
        if not POSTGRES:
            pytest.skip("needs PostgreSQL with pgvector: set DULY_TEST_POSTGRES to its URL")
        with connected(POSTGRES) as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        databases.append(name)
        return f"{POSTGRES.rpartition('/')[0]}/{name}"

    yield make
    for name in databases:
        with connected(POSTGRES) as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, new_store):
    return new_store(request.param)


@pytest.fixture
def stack(new_store):
    """Closes what a test opened, before its stores go."""
    with ExitStack() as held:
        yield held


@pytest.fixture(
    params=["sqlite-embedded-sync", "sqlite-remote-async", "postgres-remote-sync", "postgres-embedded-async"]
)
def open_duly(request, new_store, stack):
    """Opens clients on one store. The four set-ups cover every pair of database, transport and style."""
    kind, transport, style = request.param.split("-")

    def connect(**settings):
        address = connect.store
        if transport == "remote":
            address, settings = stack.enter_context(serving(address, **settings)), {"api_key": ADMIN_KEY}
        client = Awaited(AsyncDuly(address, **settings)) if style == "async" else Duly(address, **settings)
        stack.callback(client.close)
        return client

    connect.store = new_store(kind)
    return connect


@pytest.fixture
def duly(open_duly):
    return open_duly()


@pytest.fixture
def server(store, stack):
    return stack.enter_context(serving(store))


@pytest.fixture
def http(server, stack):
    return stack.enter_context(httpx2.Client(base_url=server, headers={"Authorization": f"Bearer {ADMIN_KEY}"}))


@pytest.fixture
def admin(server, stack):
    return stack.enter_context(Duly(server, api_key=ADMIN_KEY))


@pytest.fixture
def toml(tmp_path):
    def write(text):
        path = tmp_path / f"{uuid.uuid4().hex}.toml"
        path.write_text(text, "utf-8")
        return str(path)

    return write
