"""The progress bar."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from searchfs.core.run import Run
from searchfs.findings import Setup

REFRESH_SECONDS = 0.1


def is_watched() -> bool:
    """Whether a person is likely to see a bar: in a terminal, or in a notebook."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def progress_bar(run: Run, setup: Setup) -> Iterator[None]:
    from tqdm import tqdm

    shown_at = 0.0

    def show(run: Run, anyway: bool = False) -> None:
        nonlocal shown_at
        if not anyway and time.monotonic() < shown_at + REFRESH_SECONDS:
            return
        shown_at, text = time.monotonic(), f"{run.n_evals:,} subsets"
        if best := run.archive.best:
            size = len(best.subset) + run.space.n_fixed
            text += (
                f", best {setup.metric_name} {setup.sign * best.loss:.4g} (optimistic) with {size} features"
            )
        bar.n = 1.0 if anyway else run.progress
        bar.set_postfix_str(text)

    with tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}") as bar:
        run.on_work = show
        yield
        show(run, anyway=True)
