"""The index of a large scope on PostgreSQL: keywords are held here, and content vectors stay in pgvector."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from duly.schema.records import Vector, Vectors
from duly.search.index import ScopeIndex
from duly.store import vectors
from duly.store.database import Database

_BY_KEYWORD = 300


class LargeIndex(ScopeIndex):
    holds_content = False

    def __init__(self, epoch: str, database: Database, key: tuple[str, str, str]) -> None:
        super().__init__(epoch)
        self._database = database
        self._project_id, self._user_id, self._group = key

    def content_cosines(self, query: Vector, rows: NDArray[np.intp], keyword: Vector) -> Vector:
        """Exact for the best keyword matches and for pgvector's nearest. A filter that leaves out most of the
        scope would empty the nearest, so then every row that it leaves is scored."""
        broad = 2 * len(rows) > len(self.position)
        if broad:
            rows = rows[keyword[rows] > 0]
            rows = rows[np.argsort(keyword[rows])[-_BY_KEYWORD:]]
        ids: Sequence[str] = [self.rows[at].id for at in rows.tolist()]
        with self._database.read(self._project_id) as session:
            found = vectors.similarities(session, self._user_id, self._group, query, ids, nearest=broad)
        cosine = np.full(len(self.rows), -1, np.float32)
        for record_id, similarity in found:
            if (at := self.position.get(record_id)) is not None:
                cosine[at] = similarity
        return cosine

    def vectors(self, ids: Iterable[str]) -> dict[str, Vectors]:
        with self._database.peek(self._project_id) as session:
            return session.memories.vectors(self._user_id, list(ids))
