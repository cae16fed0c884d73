"""The async client: each method hands its synchronous twin to a thread."""

import asyncio
import functools
import os
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from duly.client.admin import Audit, Groups, Keys, Tokens
from duly.client.evaluation import Evaluations
from duly.client.items import Items
from duly.client.memories import Memories
from duly.client.records import Outcomes, Patience, Receipts, Runs
from duly.client.reviews import Reviews
from duly.client.synchronous import Duly
from duly.schema.results import Run
from duly.schema.settings import Options

P = ParamSpec("P")
T = TypeVar("T")


class _Twin:
    def __init__(self, sync: object) -> None:
        self._sync = sync


def _threaded(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[_Twin, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def twin(self: _Twin, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._sync, *args, **kwargs)

    return twin


class AsyncMemories(_Twin):
    add = _threaded(Memories.add)
    export = _threaded(Memories.export)
    search = _threaded(Memories.search)
    list = _threaded(Memories.list)
    get = _threaded(Memories.get)
    history = _threaded(Memories.history)
    update = _threaded(Memories.update)
    feedback = _threaded(Memories.feedback)
    forget = _threaded(Memories.forget)
    delete = _threaded(Memories.delete)
    restore = _threaded(Memories.restore)
    disable = _threaded(Memories.disable)
    erase = _threaded(Memories.erase)


class AsyncReceipts(_Twin):
    get = _threaded(Receipts.get)
    list = _threaded(Receipts.list)
    attach = _threaded(Receipts.attach)


class AsyncOutcomes(_Twin):
    get = _threaded(Outcomes.get)
    list = _threaded(Outcomes.list)
    feedback = _threaded(Outcomes.feedback)


class AsyncRuns(_Twin):
    get = _threaded(Runs.get)
    list = _threaded(Runs.list)
    retry = _threaded(Runs.retry)

    async def wait(self, run_id: str, *, timeout: float = 30, interval: float = 0.5) -> Run:
        """As `Duly.runs.wait`. It holds no thread between its looks, so it can be cancelled."""
        patience = Patience(timeout, interval)
        while pause := patience.pause(run := await self.get(run_id)):
            await asyncio.sleep(pause)
        return run


class AsyncReviews(_Twin):
    get = _threaded(Reviews.get)
    list = _threaded(Reviews.list)
    approve = _threaded(Reviews.approve)
    reject = _threaded(Reviews.reject)
    set_webhook = _threaded(Reviews.set_webhook)
    remove_webhook = _threaded(Reviews.remove_webhook)


class AsyncEvaluations(_Twin):
    metrics = _threaded(Evaluations.metrics)
    cases = _threaded(Evaluations.cases)
    run = _threaded(Evaluations.run)


class AsyncItems(_Twin):
    put = _threaded(Items.put)
    delete = _threaded(Items.delete)
    search = _threaded(Items.search)
    namespaces = _threaded(Items.namespaces)


class AsyncGroups(_Twin):
    get = _threaded(Groups.get)
    list = _threaded(Groups.list)


class AsyncKeys(_Twin):
    create = _threaded(Keys.create)
    list = _threaded(Keys.list)
    revoke = _threaded(Keys.revoke)
    rotate = _threaded(Keys.rotate)
    verify = _threaded(Keys.verify)


class AsyncTokens(_Twin):
    create = _threaded(Tokens.create)


class AsyncAudit(_Twin):
    list = _threaded(Audit.list)


class AsyncDuly(_Twin):
    """`Duly`, with every method awaited."""

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        api_key: str | None = None,
        config: str | os.PathLike[str] | None = None,
        project: str | None = None,
        **settings: Unpack[Options],
    ) -> None:
        sync = Duly(store, api_key=api_key, config=config, project=project, **settings)
        super().__init__(sync)
        self.memories = AsyncMemories(sync.memories)
        self.receipts = AsyncReceipts(sync.receipts)
        self.outcomes = AsyncOutcomes(sync.outcomes)
        self.runs = AsyncRuns(sync.runs)
        self.reviews = AsyncReviews(sync.reviews)
        self.evaluation = AsyncEvaluations(sync.evaluation)
        self.items = AsyncItems(sync.items)
        self.groups = AsyncGroups(sync.groups)
        self.keys = AsyncKeys(sync.keys)
        self.tokens = AsyncTokens(sync.tokens)
        self.audit = AsyncAudit(sync.audit)

    remember = _threaded(Duly.remember)
    recall = _threaded(Duly.recall)
    feedback = _threaded(Duly.feedback)
    confirm = _threaded(Duly.confirm)
    undo = _threaded(Duly.undo)
    erase_user = _threaded(Duly.erase_user)
    preview_erasure = _threaded(Duly.preview_erasure)
    close = _threaded(Duly.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def synchronous(client: Duly | AsyncDuly) -> Duly:
    sync = client._sync if isinstance(client, AsyncDuly) else client
    assert isinstance(sync, Duly)
    return sync
