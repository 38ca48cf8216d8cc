"""A document as plain blocks, written out as Markdown or HTML. All text is escaped here, and nowhere else."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import count
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    text: str
    alert: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    cells: pd.DataFrame  # of text; the first column names the rows
    note: str = ""
    numeric: bool = True


@dataclass(frozen=True)
class Picture:
    title: str
    draw: Callable[[], "Figure"]  # called only for HTML, so that Markdown needs no matplotlib
    note: str = ""


Block = Heading | Paragraph | Code | Table | Picture

# What CommonMark, GitHub or Pandoc could read as markup. Brackets, and underscores within a word, are harmless alone.
_MARKUP = re.compile(
    r"[\\`*|$^~@#{]|(?<=\])[(\[:]|:(?=//)|(?<=www)\.|(?P<harmless>(?<=[^\W_])_+(?=[^\W_]))|_", re.IGNORECASE
)
_CSS = """
.berm-report { max-width: 46rem; margin: 0 auto; padding: 1.5rem 1rem; background: white; color: #1a1a1a;
  font: 1rem/1.6 Georgia, "Times New Roman", serif; overflow-wrap: break-word }
.berm-report h1, .berm-report h2 { text-align: center; line-height: 1.25 }
.berm-report h1 { font-size: 1.5rem }
.berm-report h2 { font-size: 1.2rem; margin-top: 2rem }
.berm-report h3 { font-size: 1rem; margin-bottom: 0 }
.berm-report pre { white-space: pre-wrap; margin-left: 2rem; font-size: 0.9rem }
.berm-report figure { margin: 1.5rem 0; break-inside: avoid; overflow-x: auto }
.berm-report table { width: 100%; margin-top: 0.5rem; border-collapse: collapse; border-block: 1px solid;
  font: 0.85rem/1.4 system-ui, sans-serif; font-variant-numeric: tabular-nums }
.berm-report thead { border-bottom: 1px solid }
.berm-report th, .berm-report td { padding: 0.25rem 0.5rem; font-weight: normal; text-align: left }
.berm-report .numeric tr > :not(:first-child) { text-align: right; white-space: nowrap }
.berm-report img { display: block; max-width: 100%; margin: 0.5rem auto }
.berm-report .note { font-size: 0.85rem; margin: 0.4rem 0 }
.berm-report .alert { border-left: 4px solid #d55e00; background: #fdf1e7; padding: 0.6rem 1rem; font-weight: bold }
"""
_DPI = 150


def as_markdown(blocks: Sequence[Block]) -> str:
    """Without the pictures, which Markdown cannot hold."""
    parts, tables = [], count(1)
    for block in blocks:
        match block:
            case Heading(text, level):
                parts.append(f"{'#' * level} {_literal(text)}")
            case Paragraph(text, alert):
                parts.append(f"> **{_literal(text)}**" if alert else _literal(text))
            case Code(text):
                parts.append(f"    {' '.join(text.split())}")
            case Table(title, cells, note, numeric):
                header, *body = ([_literal(cell) for cell in row] for row in [cells.columns, *cells.to_numpy()])
                rule = [":--", *["--:" if numeric else ":--"] * (len(header) - 1)]
                grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
                parts += [f"**Table {next(tables)}**", f"*{_literal(title)}*", grid]
                parts += [f"*Note.* {_literal(note)}"] * bool(note)
    return "\n\n".join(parts) + "\n"


def as_fragment(blocks: Sequence[Block]) -> str:
    """HTML whose style reaches nothing around it."""
    parts, tables, pictures = [], count(1), count(1)
    for block in blocks:
        match block:
            case Heading(text, level):
                parts.append(f"<h{level}>{escape(text)}</h{level}>")
            case Paragraph(text, alert):
                parts.append(('<p class="alert">' if alert else "<p>") + f"{escape(text)}</p>")
            case Code(text):
                parts.append(f"<pre>{escape(text)}</pre>")
            case Table(title, cells, note, numeric):
                parts.append(_captioned(f"Table {next(tables)}", title, _table(cells, numeric), note))
            case Picture(title, draw, note):
                parts.append(_captioned(f"Figure {next(pictures)}", title, _image(draw(), title), note))
    body = "\n".join(parts)
    # The last two classes keep MathJax from reading a pair of dollar signs as a formula.
    return f'<style>{_CSS}</style>\n<article class="berm-report tex2jax_ignore mathjax_ignore">\n{body}\n</article>'


def as_page(title: str, fragment: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n</head>\n<body>\n{fragment}\n</body>\n</html>\n"
    )


def _literal(text: str) -> str:
    text = " ".join(text.split())

    def escaped(found: re.Match[str]) -> str:
        spaced_tilde = text[found.start() - 1 : found.end() + 1] == " ~ "
        return found[0] if found["harmless"] or spaced_tilde else f"\\{found[0]}"

    # Entities, since not every Markdown reader takes a backslash before these two.
    return re.sub("<(?! )", "&lt;", re.sub("&(?! )", "&amp;", _MARKUP.sub(escaped, text)))


def _captioned(number: str, title: str, content: str, note: str) -> str:
    foot = f'<p class="note"><i>Note.</i> {escape(note)}</p>' if note else ""
    return f"<figure><figcaption><b>{number}</b><br><i>{escape(title)}</i></figcaption>{content}{foot}</figure>"


def _table(cells: pd.DataFrame, numeric: bool) -> str:
    header = "".join(f'<th scope="col">{escape(name)}</th>' for name in cells.columns)
    body = "\n".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in row)}</tr>'
        for name, *row in cells.to_numpy()
    )
    opening = '<table class="numeric">' if numeric else "<table>"
    return f"{opening}<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def _image(figure: "Figure", description: str) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_DPI)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" width="{round(105 * figure.get_figwidth())}" src="{source}">'
