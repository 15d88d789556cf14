import os
import pickle
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

import searchfs

EXAMPLES = Path(__file__).parent.parent / "examples"


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_the_front_is_printed_without_matplotlib(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run_example(monkeypatch, "pareto_front.py")["result"]
    assert len(result.front) > 3
    assert repr(result) in capsys.readouterr().out


def test_the_front_is_saved(monkeypatch, tmp_path):
    monkeypatch.setenv("MPLBACKEND", "agg")
    run_example(monkeypatch, "pareto_front.py", str(tmp_path / "front.png"))
    assert (tmp_path / "front.png").read_bytes().startswith(b"\x89PNG")


def test_scipy_is_stopped_at_the_budget(monkeypatch, capsys):
    evolve = run_example(monkeypatch, "scipy_optimiser.py")["evolve"]
    assert "500 subsets by evolve; stopped by max_evals" in capsys.readouterr().out
    searchfs.testing.check_strategy(evolve)


def test_the_plugins_wheel_adds_a_strategy(tmp_path):
    (wheel,) = WheelBuilder(str(EXAMPLES / "plugin")).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    script = """
import distributed  # On Python 3.11 this changes the class of every entry point.
import searchfs
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

searchfs.testing.check_strategy("beam")
X, y = load_diabetes(return_X_y=True, as_frame=True)
result = searchfs.search(LinearRegression(), X, y, "beam", n_features=5, evaluator=searchfs.InSample())
print(*result.features)
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    # The best subset of this size, which forward selection misses.
    assert output.split() == ["sex", "bmi", "bp", "s3", "s5"]
    assert "beam" not in searchfs.list_strategies()


def test_the_scorecard_keeps_its_budget_and_its_rules(monkeypatch):
    names = run_example(monkeypatch, "priced_scorecard.py")
    front = names["result"].front
    assert front["price"].tolist() == list(map(names["price"], front["features"]))
    assert front["price"].max() <= 5
    assert b"searchfs" not in pickle.dumps(names["scorecard"])
