"""Beam search. After `pip install examples/plugin`, searchfs takes strategy="beam"."""

from dataclasses import dataclass

import searchfs


@dataclass(frozen=True)
class Beam(searchfs.strategies.Strategy):
    """Forward selection that carries the `width` best subsets from each size to the next."""

    width: int = 3

    def planned_evals(self, run: searchfs.Run) -> int:
        return self.width * run.space.n_features * run.space.max_size

    def __call__(self, run: searchfs.Run) -> None:
        beam = [()]
        for _ in range(run.space.max_size):
            losses = {}
            for subset in beam:
                losses.update(zip(run.space.additions(subset), run.additions(subset), strict=True))
            beam = sorted(losses, key=losses.get)[: self.width]
