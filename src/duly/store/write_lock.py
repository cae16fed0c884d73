"""The lock that admits one writer to a SQLite file, across threads and processes."""

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

_POLL_SECONDS = 0.001

if sys.platform == "win32":
    from filelock import FileLock

    def _lock_file(path: str, deadline: float) -> Callable[[], None]:
        return FileLock(path).acquire(timeout=max(0, deadline - time.monotonic())).lock.release
else:
    import fcntl

    def _lock_file(path: str, deadline: float) -> Callable[[], None]:
        """Returns what unlocks it. Every recall takes this lock, and filelock's would add 0.25 ms to each."""
        file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            while not _took(file):
                if time.monotonic() > deadline:
                    raise _busy()
                time.sleep(_POLL_SECONDS)
        except BaseException:
            os.close(file)
            raise
        return partial(_unlock, file)

    def _took(file: int) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if a forked child has a copy.
        os.close(file)


def _busy() -> TimeoutError:
    return TimeoutError("another writer has held it for longer than DULY_TIMEOUT, and may be suspended")


class WriteLock:
    def __init__(self, path: str, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._threads = threading.Lock()

    def __enter__(self) -> None:
        deadline = time.monotonic() + self._timeout
        if not self._threads.acquire(timeout=self._timeout):
            raise _busy()
        try:
            self._unlock_file = _lock_file(self._path, deadline)
        except BaseException:
            self._threads.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            self._unlock_file()
        finally:
            self._threads.release()
