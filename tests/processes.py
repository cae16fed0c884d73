"""Real servers in processes of their own."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import ADMIN_KEY, closed_port

# PostgreSQL and PgBouncer refuse to run as root.
UNPRIVILEGED = {"user": "nobody", "cwd": "/"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}


def spawn(*arguments, env=None, **options):
    environment = {**os.environ, "DULY_API_KEY": ADMIN_KEY, **(env or {})}
    return subprocess.Popen([sys.executable, "-m", "duly", *map(str, arguments)], env=environment, text=True, **options)


@contextmanager
def server_process(store, **options):
    """Yields the process, with its address as `url`."""
    with spawn("serve", "--port", 0, "--store", store, stdout=subprocess.PIPE, **options) as process:
        try:
            process.url = re.search(r"http://\S+", process.stdout.readline())[0]
            yield process
        finally:
            process.kill()


@contextmanager
def scratch_folder():
    """One that the unprivileged user owns."""
    with tempfile.TemporaryDirectory() as folder:
        if UNPRIVILEGED:
            shutil.chown(folder, "nobody")
        yield Path(folder)


class Cluster:
    """A PostgreSQL that may be crashed without troubling other tests."""

    def __init__(self, folder):
        self.folder, port = folder, closed_port()
        self.url = f"postgresql://duly@127.0.0.1:{port}/postgres"
        self._options = f"-h 127.0.0.1 -p {port} -k {folder}"
        self._run("initdb", "--username", "duly", "--auth", "trust", "--encoding", "UTF8", "--no-sync")

    def _run(self, tool, *arguments):
        program = Path(os.environ["DULY_TEST_POSTGRES_BIN"], tool)
        subprocess.run([program, "-D", self.folder, *arguments], check=True, stdout=subprocess.DEVNULL, **UNPRIVILEGED)

    def start(self):
        self._run("pg_ctl", "start", "--log", self.folder / "log", "-o", self._options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode", "immediate")
