import numpy as np
import pytest

from searchfs._core.front import Front


@pytest.mark.parametrize("is_priced", [False, True])
@pytest.mark.parametrize("step", [1, 7, 200])
@pytest.mark.parametrize("seed", range(3))
def test_against_brute_force(is_priced, step, seed):
    rng, rows = np.random.default_rng(seed), np.arange(200)
    sizes = rng.integers(1, 9, 200)
    prices = rng.integers(12, size=200) / 2 if is_priced else sizes
    losses = np.where(rng.random(200) < 0.2, np.inf, rng.integers(8, size=200) - prices // 1)
    front = Front(8, is_priced)
    for part in np.split(rows, range(step, 200, step)):
        front.offer(part, sizes[part], prices[part], losses[part])

    def best(among):
        return min(rows[among], key=lambda row: (losses[row], prices[row], sizes[row], row))

    assert front.by_size().tolist() == [
        rows[sizes == size][losses[sizes == size].argmin()] for size in range(1, 9)
    ]
    assert front.rows().tolist() == list(dict.fromkeys(best(prices <= price) for price in np.unique(prices)))
