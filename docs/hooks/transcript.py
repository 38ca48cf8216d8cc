"""Run a vignette or a Markdown page, and write it as Markdown with what each cell printed and saved.

`python transcript.py SOURCE` writes `page.md` in the working directory, beside the files that the cells saved.
"""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

SHOWN = (".png", ".html")


class Cell(NamedTuple):
    text: str
    is_code: bool


def cells(source: Path) -> Iterator[Cell]:
    """A script's cells start at `# %%` or `# %% [markdown]`. A page's code is its Python blocks."""
    text = source.read_text("utf-8")
    if source.suffix == ".md":
        for position, part in enumerate(re.split(r"^```python\n(.*?)^```$", text, flags=re.M | re.S)):
            yield Cell(part.strip(), position % 2 == 1)
        return
    before, *parts = re.split(r"^# %%(.*)\n", text, flags=re.M)
    if before.strip():
        raise ValueError(f"{source.name} must start with a cell marker, '# %%'.")
    for marker, part in zip(parts[::2], parts[1::2], strict=True):
        is_code = "[markdown]" not in marker
        yield Cell((part if is_code else re.sub(r"^# ?", "", part, flags=re.M)).strip(), is_code)


def transcript(source: Path) -> Iterator[str]:
    """Blocks of Markdown. Files are linked under the source's name, where the site puts them."""
    namespace = {"__name__": "__main__"}
    for cell in cells(source):
        if not cell.is_code:
            yield cell.text
            continue
        earlier = set(saved_files(Path()))
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
            exec(compile(cell.text, source.name, "exec"), namespace)
        yield f"```python\n{cell.text}\n```"
        if output := printed.getvalue().rstrip():
            yield f"````{{ .text .output .no-copy }}\n{output}\n````"
        for path in saved_files(Path()):
            if path not in earlier:
                link = f"[{path.name}]({source.stem}/{path.name})"
                yield f"!{link}" if path.suffix == ".png" else f"Open {link}."


def saved_files(folder: Path) -> list[Path]:
    """The figures and reports under a folder, oldest first."""
    return sorted((path for path in folder.rglob("*") if path.suffix in SHOWN), key=lambda path: path.stat().st_mtime)


if __name__ == "__main__":
    import warnings

    import pandas as pd

    # Without a terminal, pandas would hide the middle columns of a wide table.
    pd.set_option("display.width", 120, "display.max_columns", 30)
    warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
    Path("page.md").write_text("\n\n".join(transcript(Path(sys.argv[1]))) + "\n", "utf-8")
