"""The code in the README, the manual and the docstrings runs, and their links lead somewhere."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import matplotlib
import pytest

from searchfs._utils.registry import STRATEGIES, WARM_STARTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    for registry in (STRATEGIES, WARM_STARTS):
        monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    code = code_of(page)
    exec(compile(code, str(page), "exec"), {"__name__": "__main__"})
    assert bool(capsys.readouterr().out) == ("print(" in code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current_and_its_examples_hold():
    maker = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert maker["page"]() == maker["PAGE"].read_text("utf-8"), "Run python docs/make_api.py"
    names = {name: getattr(module, name) for module in maker["MODULES"] for name in module.__all__}
    text = maker["page"]().replace("\n```", "\n\n```")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, names, "api", None, 0))
    assert outcome.attempted
    assert not outcome.failed


def test_every_public_callable_describes_its_parameters():
    maker = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    public = [getattr(module, name) for module in maker["MODULES"] for name in module.__all__]
    functions = [one for one in public if inspect.isfunction(one)]
    classes = [one for one in public if inspect.isclass(one) and one.__module__.startswith("searchfs")]
    functions += [one for one in classes if one.__name__ not in maker["HANDED_OUT"]]
    taking = [one for one in functions if inspect.signature(one).parameters]
    assert [one.__name__ for one in taking if "\nParameters\n" not in inspect.getdoc(one)] == []
