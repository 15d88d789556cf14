"""The journal's file: losses in SQLite. docs/long-runs.md describes the format, which only ever grows."""

import hashlib
import math
import os
import sqlite3
import struct
import sys
import time
import warnings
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
FIND_PROBLEM = "SELECT problem FROM problems WHERE fingerprint = ?"
PROBLEM = "INSERT OR IGNORE INTO problems SELECT ?, coalesce(max(problem) + 1, 1) FROM problems"
# Each has a place for the problem's number, which is known only once the file can be written.
LOSS = "INSERT OR IGNORE INTO losses VALUES ({}, ?, ?, ?)"
IMPORTANCES = "INSERT OR IGNORE INTO importances VALUES ({}, ?, ?)"
ALIAS = "INSERT OR IGNORE INTO problems VALUES (?, {})"
# The last is a refusal of a file that was locked at first, and could be checked only later.
FAULTS = (sqlite3.Error, OSError, ValueError)
SAVE_SECONDS = 0.5
# All in seconds. SQLite's wait for a lock cannot be interrupted, so it is short, and we try again later.
LOCK_SECONDS, RETRY_SECONDS, LAST_TRY_SECONDS, WARN_SECONDS = 0.25, 2.0, 2.0, 30.0
KEYS_A_QUERY = 500


def subset_key(columns: Subset) -> bytes:
    return hashlib.blake2b(struct.pack(f"<{len(columns)}I", *columns), digest_size=16).digest()


def _is_locked(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


class Journal:
    """An open journal, which other processes may share.

    Once it is open, no fault of the file stops a search: what cannot be read is computed again, and what
    cannot be written waits in memory for the next save.
    """

    def __init__(self, path: Any) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise TypeError(f"journal takes the path of a file; got {path!r}.")
        self._path = Path(path).expanduser().absolute()
        self._unsaved: dict[str, dict[str, list[Any]]] = {LOSS: {}, IMPORTANCES: {}, ALIAS: {}}
        self._saved = self._next_read = time.perf_counter()
        self._next_save = self._saved + SAVE_SECONDS
        self._is_checked = self._has_warned = False
        with self._explained():
            self._refuse_if_foreign()
            self._file = sqlite3.connect(self._path, timeout=LOCK_SECONDS, isolation_level=None)
            try:
                self._create_or_check()
            except BaseException as error:
                if not _is_locked(error):
                    self._file.close()
                    raise

    def close(self) -> None:
        is_interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        deadline = time.perf_counter() + (0 if is_interrupted else LAST_TRY_SECONDS)
        with closing(self._file):
            while _is_locked(error := self._write()) and time.perf_counter() < deadline:
                time.sleep(0.01)
        if error:
            self._warn(error, "The result is whole, but its last losses are not in the journal")

    def problem(self, fingerprint: str) -> int | None:
        """The number under which this fingerprint's losses are kept, if there are any."""
        found = self._read(FIND_PROBLEM, [fingerprint])
        return int(found[0][0]) if found else None

    def losses(self, problem: int, subsets: Sequence[bytes]) -> Iterator[tuple[bytes, int, float]]:
        """Subset, fold and loss of every saved cell of ``subsets``, each subset's by rising fold."""
        for start in range(0, len(subsets), KEYS_A_QUERY):
            keys = subsets[start : start + KEYS_A_QUERY]
            found = self._read(
                "SELECT subset, fold, loss FROM losses"
                f" WHERE problem = ? AND subset IN ({','.join('?' * len(keys))}) ORDER BY subset, fold",
                [problem, *keys],
            )
            # SQLite stores NaN as NULL.
            yield from ((subset, fold, math.nan if loss is None else loss) for subset, fold, loss in found)

    def importances(self, problem: int, subset: bytes) -> Floats | None:
        query = "SELECT importances FROM importances WHERE problem = ? AND subset = ?"
        found = self._read(query, [problem, subset])
        return np.frombuffer(found[0][0], "<f8").astype(np.float64) if found else None

    def add_loss(self, fingerprint: str, subset: bytes, fold: int, loss: float) -> None:
        self._unsaved[LOSS].setdefault(fingerprint, []).append((subset, fold, loss))

    def add_importances(self, fingerprint: str, subset: bytes, values: Floats) -> None:
        self._unsaved[IMPORTANCES].setdefault(fingerprint, []).append(
            (subset, values.astype("<f8").tobytes())
        )

    def add_alias(self, fingerprint: str, alias: str) -> None:
        """Let another fingerprint find this one's losses, unless it has its own."""
        self._unsaved[ALIAS].setdefault(fingerprint, []).append((alias,))

    @property
    def is_due(self) -> bool:
        """Whether so much work has been done since the last save that it should not be lost."""
        return time.perf_counter() > self._next_save

    def save(self) -> None:
        error, now = self._write(), time.perf_counter()
        self._next_save = now + (RETRY_SECONDS if error else SAVE_SECONDS)
        if not error:
            self._saved = now
        elif not _is_locked(error) or now - self._saved > WARN_SECONDS:
            self._warn(error, "The search goes on, and will save its losses when it can")

    def _read(self, query: str, values: list[Any]) -> list[Any]:
        if time.perf_counter() >= self._next_read:
            try:
                self._create_or_check()
                return self._file.execute(query, values).fetchall()
            except FAULTS:
                self._next_read = time.perf_counter() + RETRY_SECONDS
        return []

    def _write(self) -> Exception | None:
        if not any(self._unsaved.values()):
            return None
        try:
            self._create_or_check()
            with self._file:
                # Exclusive at once, or a reader would be waited for only after all the work.
                self._file.execute("BEGIN EXCLUSIVE")
                for statement, unsaved in self._unsaved.items():
                    for fingerprint, rows in unsaved.items():
                        self._file.execute(PROBLEM, [fingerprint])
                        [(problem,)] = self._file.execute(FIND_PROBLEM, [fingerprint]).fetchall()
                        self._file.executemany(statement.format(int(problem)), rows)
        except FAULTS as error:
            return error
        self._unsaved = {statement: {} for statement in self._unsaved}
        return None

    def _warn(self, error: Exception, consequence: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"Could not write the journal {str(self._path)!r}: {error}. {consequence}.", stacklevel=2
            )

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
        if self._is_checked:
            return
        file = self._file
        # Reading undoes a write that was cut short, which may leave the file empty.
        file.execute("PRAGMA user_version").fetchall()
        if not self._path.stat().st_size:
            with file:
                file.execute("BEGIN IMMEDIATE")
                for statement in () if self._path.stat().st_size else SCHEMA:
                    file.execute(statement)
        self._check_owner(file)
        [(version,)] = file.execute("PRAGMA user_version").fetchall()
        if version != FORMAT_VERSION:
            raise self._refusal(f"has format {version}, while this release reads format {FORMAT_VERSION}")
        tables = {name for (name,) in file.execute("SELECT name FROM sqlite_master")}
        is_whole = tables >= {"problems", "losses", "importances"}
        if not is_whole or file.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise self._refusal("is damaged")
        self._is_checked = True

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
