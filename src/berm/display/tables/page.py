"""Results that print in a terminal and in Jupyter."""

import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd


@dataclass(frozen=True)
class Section:
    """A heading, a table of text under it, or both."""

    heading: str
    table: pd.DataFrame | None = None


class Page:
    """A result that prints itself."""

    def page(self) -> tuple[list[tuple[str, str]], list[Section]]:
        """Labelled facts, and sections."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(*self.page())

    def _repr_html_(self) -> str:
        return as_html(*self.page())


@dataclass(frozen=True, eq=False, repr=False)
class Sheet(Page):
    """A page whose text is made already."""

    facts: list[tuple[str, str]]
    sections: list[Section]

    def page(self) -> tuple[list[tuple[str, str]], list[Section]]:
        return self.facts, self.sections


def prose(text: str) -> Section:
    """A paragraph, in lines that fit a terminal."""
    return Section(textwrap.fill(text, 92))


def warnings_of(problems: Iterable[str]) -> list[Section]:
    return [prose(f"Warning: {problem}") for problem in problems if problem]


def printable(text: str) -> str:
    """With escapes for what the output's encoding lacks, as a redirected one on Windows lacks Greek and Chinese."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def as_text(facts: Sequence[tuple[str, str]], sections: Sequence[Section]) -> str:
    """Labelled facts, where an empty label continues the one before, then the sections."""
    indent = max(len(label) for label, _ in facts) + 1
    parts = ["\n".join(f"{label + ':' * bool(label):>{indent}} {fact}" for label, fact in facts)]
    for section in sections:
        parts.append("\n".join([section.heading, *([] if section.table is None else _lines(section.table))]))
    return printable("\n\n".join(parts))


def as_html(facts: Sequence[tuple[str, str]], sections: Sequence[Section]) -> str:
    left, unbroken = 'style="text-align: left"', 'style="white-space: nowrap"'
    rows = [f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(fact)}</td></tr>" for label, fact in facts]
    parts = [f"<table>{''.join(rows)}</table>"]
    for section in sections:
        heading = "<br>".join(map(escape, section.heading.splitlines()))
        if section.table is None:
            parts.append(f"<p>{heading}</p>")
            continue
        rows = ["<th></th>" + "".join(f"<th>{escape(name)}</th>" for name in section.table.columns)]
        for label, *cells in section.table.itertuples():
            rows.append(f"<th {left}>{escape(label)}</th>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells))
        parts.append(f"<p><b>{heading}</b></p><table {unbroken}>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
    # The classes keep MathJax from reading a pair of dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _lines(table: pd.DataFrame) -> list[str]:
    rows = [list(map(printable, row)) for row in (("", *table.columns), *table.itertuples())]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append(" ".join([row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))]))
    return lines


def _width(text: str) -> int:
    """Columns in a terminal, where a Chinese character takes two."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
