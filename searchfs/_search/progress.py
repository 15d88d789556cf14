"""Progress bars."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from searchfs._core.run import Callback, Run
from searchfs._results.record import Setup
from searchfs._utils.display import count, number, shortened

Item = TypeVar("Item")

REFRESH_SECONDS = 0.1


def shows_bar(progress: bool | str) -> bool:
    """With "auto", whether a person is likely to see one: in a terminal, or in a notebook."""
    if progress != "auto":
        return bool(progress)
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def counted(searches: Iterable[Item], total: int, progress: bool | str) -> Iterator[Item]:
    """``searches``, with a bar that counts them if ``progress`` asks for one."""
    if shows_bar(progress):
        from tqdm import tqdm

        layout = "{percentage:3.0f}%|{bar:10}| {elapsed}<{remaining}, {n} of {total} searches"
        searches = tqdm(searches, total=total, bar_format=layout)
    yield from searches


@contextmanager
def progress_bar(setup: Setup) -> Iterator[Callback]:
    """A bar, and the callback that moves it."""
    from tqdm import tqdm

    shown_at, latest = 0.0, None
    best_is = "best" if setup.estimator is None else "optimistic"

    def show(run: Run, finished: bool = False) -> None:
        nonlocal shown_at, latest
        latest = run
        if not finished and time.monotonic() < shown_at + REFRESH_SECONDS:
            return
        shown_at, text = time.monotonic(), count(run.n_evals, "subset")
        if best := run.archive.best:
            size = count(len(best.subset) + run.space.n_fixed, "feature")
            text += (
                f", {best_is} {shortened(setup.metric_name, 24)} {number(setup.sign * best.loss)} ({size})"
            )
        bar.n = 1.0 if finished else run.progress
        bar.set_postfix_str(text)

    with tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar:10}| {elapsed}<{remaining}{postfix}") as bar:
        yield show
        if latest is not None:
            show(latest, finished=True)
