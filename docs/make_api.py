"""Write docs/api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
from abc import ABCMeta
from functools import cached_property
from pathlib import Path

import searchfs
from searchfs._core.archive import Archive
from searchfs._core.space import Space

PAGE = Path(__file__).with_name("api.md")
MODULES = [
    searchfs,
    searchfs.strategies,
    searchfs.stop,
    searchfs.constraints,
    searchfs.testing,
    searchfs.plotting,
    searchfs.toolkit,
]
# Users get these, and do not make them.
HANDED_OUT = {"Archive", "Assessment", "Benchmark", "Comparison", "Result", "Run", "Space"}


def markdown(docstring):
    """Numpydoc sections as lists, and examples as code."""
    text, *sections = re.split(r"\n\n(\w+)\n-{3,}\n", docstring.replace("``", "`"))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            body = f"```pycon\n{body}\n```"
        elif title != "Notes":
            entries = re.findall(r"^(\S.*)((?:\n+ +.*)*)", body, re.MULTILINE)
            body = "\n".join(item(head, " ".join(detail.split())) for head, detail in entries)
        text += f"\n\n**{title}**\n\n{body}"
    return text


def item(head, detail):
    name, _, kind = head.partition(" : ")
    return f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {detail}" if detail else "")


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(kind):
    for name, member in vars(kind).items():
        is_property = isinstance(member, property | cached_property)
        if not name.startswith("_") and (is_property or inspect.isfunction(member)) and member.__doc__:
            text, _, details = markdown(inspect.getdoc(member)).partition("\n\n**")
            yield item(name if is_property else signature(name, member), " ".join(text.split()))
            # A parameter that has only a type adds nothing to the signature.
            yield from (
                f"  {line}" for line in details.splitlines() if line.startswith("- ") and ": " in line
            )


def page():
    parts = ["# API reference", "Written from the docstrings by `python docs/make_api.py`."]
    for module in MODULES:
        parts.append(f"## {module.__name__}")
        values = {name: getattr(module, name) for name in module.__all__}
        if module is searchfs:
            values |= {kind.__name__: kind for kind in (Archive, Space)}
        for name, value in values.items():
            if inspect.isfunction(value) or type(value) in (type, ABCMeta):
                parts += [f"### {name}"] + [f"`{signature(name, value)}`"] * (name not in HANDED_OUT)
                parts.append(markdown(inspect.getdoc(value)))
                if inspect.isclass(value) and (listed := "\n".join(members(value))):
                    parts.append(f"**Members**\n\n{listed}")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
