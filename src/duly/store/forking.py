"""Lets no open connection cross a fork.

A child would share a PostgreSQL socket with its parent. With SQLite it is worse: the child's library believes that it
holds the parent's file locks, even for connections that it opens anew, and so the parent may delete a log in use.
"""

import os
import threading
import weakref
from collections.abc import Callable


class ForkGuard:
    """Counts the connections in use. A fork waits until there are none, and closes the idle ones."""

    def __init__(self, close_idle: Callable[[], None], timeout: float) -> None:
        self._close_idle, self._timeout = close_idle, timeout
        self._start_afresh()
        with _forking:
            _guards.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._idle = threading.Condition(self._lock)
        self._in_use: list[int] = []  # The thread of each connection.
        self._forking = False

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            while self._forking and thread not in self._in_use:
                self._idle.wait()
            self._in_use.append(thread)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if (thread := threading.get_ident()) in self._in_use:  # A fork that would not wait has emptied it.
                self._in_use.remove(thread)
            if self._forking:
                self._idle.notify_all()

    def hold(self) -> None:
        """Past the timeout, the fork goes ahead."""
        self._idle.acquire()
        self._forking = True
        self._idle.wait_for(lambda: not self._in_use, self._timeout)
        self._close_idle()

    def release(self, *, child: bool) -> None:
        if child:
            self._start_afresh()
        else:
            self._forking = False
            self._idle.notify_all()
            self._idle.release()


_guards: weakref.WeakSet[ForkGuard] = weakref.WeakSet()
_held: list[ForkGuard] = []
_forking = threading.Lock()


def _before() -> None:
    _forking.acquire()
    _held.extend(_guards)
    for guard in _held:
        guard.hold()


def _after(*, child: bool) -> None:
    while _held:
        _held.pop().release(child=child)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before, after_in_parent=lambda: _after(child=False), after_in_child=lambda: _after(child=True)
    )
