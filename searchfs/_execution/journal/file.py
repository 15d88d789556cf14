"""The journal's file: losses in SQLite. docs/long-runs.md describes the format, which only ever grows."""

import hashlib
import math
import os
import sqlite3
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from searchfs._core.batch import Subset
from searchfs._utils.arrays import Floats

APPLICATION_ID = int.from_bytes(b"SRFS")
FORMAT_VERSION = 1
SCHEMA = (
    "CREATE TABLE problems (fingerprint TEXT PRIMARY KEY, problem INTEGER NOT NULL)",
    "CREATE TABLE losses (problem INTEGER, subset BLOB, fold INTEGER, loss REAL,"
    " PRIMARY KEY (problem, subset, fold)) WITHOUT ROWID",
    "CREATE TABLE importances (problem INTEGER, subset BLOB, importances BLOB NOT NULL,"
    " PRIMARY KEY (problem, subset))",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
SAVE_SECONDS = 0.5
LOCK_SECONDS = 600
KEYS_A_QUERY = 500


def subset_key(columns: Subset) -> bytes:
    return hashlib.blake2b(struct.pack(f"<{len(columns)}I", *columns), digest_size=16).digest()


class Journal:
    """An open journal, which other processes may share. What is added is kept once it is saved."""

    def __init__(self, path: Any) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise TypeError(f"journal takes the path of a file; got {path!r}.")
        self._path = Path(path).expanduser().absolute()
        self._losses: list[tuple[int, bytes, int, float]] = []
        self._importances: list[tuple[int, bytes, bytes]] = []
        self._saved = time.perf_counter()
        with self._explained():
            self._refuse_if_foreign()
            self._file = sqlite3.connect(self._path, timeout=LOCK_SECONDS, isolation_level=None)
            try:
                self._create_or_check()
            except BaseException:
                self._file.close()
                raise

    def close(self) -> None:
        with closing(self._file):
            self.save()

    def problem(self, fingerprint: str, same_as: int | None = None) -> int:
        """The number under which this fingerprint's losses are kept. A new one may join another's."""
        find = "SELECT problem FROM problems WHERE fingerprint = ?"
        with self._explained():
            if not self._file.execute(find, [fingerprint]).fetchall():
                self._file.execute(
                    "INSERT OR IGNORE INTO problems SELECT ?, coalesce(?, max(problem) + 1, 1) FROM problems",
                    [fingerprint, same_as],
                )
            return int(self._file.execute(find, [fingerprint]).fetchall()[0][0])

    def losses(self, problem: int, subsets: Sequence[bytes]) -> Iterator[tuple[bytes, int, float]]:
        """Subset, fold and loss of every saved cell of ``subsets``, each subset's by rising fold."""
        for start in range(0, len(subsets), KEYS_A_QUERY):
            keys = subsets[start : start + KEYS_A_QUERY]
            with self._explained():
                found = self._file.execute(
                    "SELECT subset, fold, loss FROM losses"
                    f" WHERE problem = ? AND subset IN ({','.join('?' * len(keys))}) ORDER BY subset, fold",
                    [problem, *keys],
                ).fetchall()
            # SQLite stores NaN as NULL.
            yield from ((subset, fold, math.nan if loss is None else loss) for subset, fold, loss in found)

    def importances(self, problem: int, subset: bytes) -> Floats | None:
        with self._explained():
            query = "SELECT importances FROM importances WHERE problem = ? AND subset = ?"
            found = self._file.execute(query, [problem, subset]).fetchall()
        return np.frombuffer(found[0][0], "<f8").astype(np.float64) if found else None

    def add_loss(self, problem: int, subset: bytes, fold: int, loss: float) -> None:
        self._losses.append((problem, subset, fold, loss))

    def add_importances(self, problem: int, subset: bytes, values: Floats) -> None:
        self._importances.append((problem, subset, values.astype("<f8").tobytes()))

    @property
    def is_due(self) -> bool:
        """Whether so much work has been done since the last save that it should not be lost."""
        return time.perf_counter() - self._saved > SAVE_SECONDS

    def save(self) -> None:
        if not (self._losses or self._importances):
            return
        with self._explained(), self._file:
            self._file.execute("BEGIN IMMEDIATE")
            self._file.executemany("INSERT OR IGNORE INTO losses VALUES (?, ?, ?, ?)", self._losses)
            self._file.executemany("INSERT OR IGNORE INTO importances VALUES (?, ?, ?)", self._importances)
        self._losses, self._importances, self._saved = [], [], time.perf_counter()

    def _refuse_if_foreign(self) -> None:
        """Opening another program's database in the usual way could already change it."""
        if self._path.is_file() and self._path.stat().st_size:
            # A write that was cut short looks like damage here, and is undone by the usual opening.
            with (
                suppress(sqlite3.DatabaseError),
                closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True)) as file,
            ):
                self._check_owner(file)

    def _check_owner(self, file: sqlite3.Connection) -> None:
        if file.execute("PRAGMA application_id").fetchall() != [(APPLICATION_ID,)]:
            raise self._refusal("is not a searchfs journal")

    def _create_or_check(self) -> None:
        file = self._file
        with file:
            file.execute("BEGIN IMMEDIATE")
            if not self._path.stat().st_size:
                for statement in SCHEMA:
                    file.execute(statement)
        self._check_owner(file)
        [(version,)] = file.execute("PRAGMA user_version").fetchall()
        if version != FORMAT_VERSION:
            raise self._refusal(f"has format {version}, while this release reads format {FORMAT_VERSION}")
        tables = {name for (name,) in file.execute("SELECT name FROM sqlite_master")}
        is_whole = tables >= {"problems", "losses", "importances"}
        if not is_whole or file.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise self._refusal("is damaged")

    def _refusal(self, fault: str) -> ValueError:
        return ValueError(
            f"journal takes a new file or a sound journal; got {str(self._path)!r}, which {fault}. "
            "It was left as it is: name another file."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(
                f"journal takes a file that can be read and written; got {str(self._path)!r}: {error}."
            ) from error
        except sqlite3.DatabaseError as error:
            raise self._refusal(f"is damaged or not a searchfs journal ({error})") from error
