"""One page of facts, as text for a terminal or as HTML for a notebook."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

WIDTH = 100
LONGEST_NAME = 40
_SCROLLING = "max-height: 12em; overflow-y: auto; overflow-wrap: anywhere"


class Abridged(NamedTuple):
    """A text that a terminal gets cut short, and a notebook whole, in a box that scrolls."""

    short: str
    full: str


@dataclass(frozen=True)
class Page:
    """A headline, labelled facts and a table. All of it is plain text, until ``html`` escapes it."""

    headline: str | Abridged
    facts: Sequence[tuple[str, str | Abridged]]
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    table_first: bool = False

    def text(self) -> str:
        indent = max(len(label) for label, _ in self.facts) + 2
        facts = [_wrapped(label.ljust(indent), text) for label, text in self.facts]
        cells = [list(map(printable, row)) for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        parts = (table, facts) if self.table_first else (facts, table)
        return "\n\n".join([_wrapped("", self.headline), *map("\n".join, parts)])

    def html(self) -> str:
        facts = "".join(
            f"<tr>{_cells('th', [label])}{_cells('td', [text])}</tr>" for label, text in self.facts
        )
        table = "".join(f"<tr>{_cells('td', row)}</tr>" for row in self.rows)
        table = f"<thead><tr>{_cells('th', self.header)}</tr></thead><tbody>{table}</tbody>"
        parts = (table, facts) if self.table_first else (facts, table)
        tables = "".join(f"<table>{part}</table>" for part in parts)
        # The classes keep a notebook from reading two dollar signs as mathematics.
        headline = f'<div style="font-weight: bold; margin: 0.5em 0">{_escaped(self.headline)}</div>'
        return f'<div class="tex2jax_ignore mathjax_ignore">{headline}{tables}</div>'


class Displayed:
    """Shows its ``_page`` in a terminal and in a notebook."""

    def _page(self) -> Page:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


def _wrapped(label: str, text: str | Abridged) -> str:
    return textwrap.fill(
        printable(text.short if isinstance(text, Abridged) else text),
        WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _escaped(text: str | Abridged) -> str:
    if isinstance(text, Abridged):
        return f'<div style="{_SCROLLING}">{_escaped(text.full)}</div>'
    return escape(printable(text))


def _cells(tag: str, texts: Iterable[str | Abridged]) -> str:
    style = "text-align: left; vertical-align: top; padding-right: 1em" + "; white-space: nowrap" * (
        tag == "th"
    )
    return "".join(f'<{tag} style="{style}">{_escaped(text)}</{tag}>' for text in texts)


def printable(text: str) -> str:
    """With line breaks and terminal codes spelt out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def shortened(name: object, longest: int = LONGEST_NAME) -> str:
    """Both ends of a long name, since similar names often differ only at one."""
    text, half = printable(str(name)), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def name_list(names: Iterable[object], room: int = 240, notes: Sequence[str] = ()) -> str:
    """As many names as fit in ``room`` letters, each with its note, and a count of the rest."""
    names = list(names)
    shown: list[str] = []
    for place, name in enumerate(names):
        text = shortened(name) + (notes[place] if notes else "")
        room -= len(text) + 2
        if shown and room < 0:
            return f"{', '.join(shown)} and {len(names) - place:,} more"
        shown.append(text)
    return ", ".join(shown)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "-"
    # Adding 0 turns a negative zero into the plain one.
    return (
        f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e7 else f"{value + 0.0:#.{digits}g}".rstrip(".")
    )


def measured(value: float, spread: float) -> str:
    return number(value) + (f" ± {number(spread, 2)}" if math.isfinite(spread) else "")
