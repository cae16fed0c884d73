"""The lock that admits one writer to a SQLite file, across threads and processes."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_POLL_SECONDS = 0.001

if sys.platform == "win32":
    from filelock import FileLock

    def _file_lock(path: str, deadline: float) -> FileLock:
        return FileLock(path, timeout=max(0, deadline - time.monotonic()))
else:
    import fcntl

    @contextmanager
    def _file_lock(path: str, deadline: float) -> Iterator[None]:
        """Every recall takes this lock, and filelock's would add a quarter of a millisecond to each."""
        file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            while not _took(file):
                if time.monotonic() > deadline:
                    raise _busy()
                time.sleep(_POLL_SECONDS)
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if a forked child has a copy.
            os.close(file)

    def _took(file: int) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def _busy() -> TimeoutError:
    return TimeoutError("another writer has held it for longer than DULY_TIMEOUT, and may be suspended")


class WriteLock:
    def __init__(self, path: str, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._threads = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        deadline = time.monotonic() + self._timeout
        if not self._threads.acquire(timeout=self._timeout):
            raise _busy()
        try:
            with _file_lock(self._path, deadline):
                yield
        finally:
            self._threads.release()
