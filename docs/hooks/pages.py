"""MkDocs hooks: the README is the home page, and the guide and the vignettes are run to show their output."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import transcript
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = re.sub(r'(\]\(|src=")docs/', r"\1", (ROOT / "README.md").read_text("utf-8"))
    files.append(File.generated(config, "index.md", content=readme))

    files.remove(files.src_uris["guide.md"])
    _add_transcript(files, config, ROOT / "docs" / "guide.md", "guide")
    for script in sorted((ROOT / "vignettes").glob("*.py")):
        files.append(File.generated(config, f"vignettes/{script.stem}/{script.name}", abs_src_path=str(script)))
        footer = f"\n---\n\nThis page is the output of [{script.name}]({script.stem}/{script.name}).\n"
        _add_transcript(files, config, script, f"vignettes/{script.stem}", footer)
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The sources are written to be read in the repository too, where links and tables differ a little."""
    markdown = re.sub(r"\]\((?:\.\./)?(vignettes/\w+)\.py\)", r"](\1.md)", markdown)
    # GitHub needs a table's bars escaped inside code. Python-Markdown would show the backslash.
    return re.sub(r"^\|.*", lambda row: re.sub(r"`[^`]*`", _with_plain_bars, row[0]), markdown, flags=re.M)


def _with_plain_bars(code: re.Match[str]) -> str:
    return code[0].replace(r"\|", "|")


def _add_transcript(files: Files, config: MkDocsConfig, source: Path, name: str, footer: str = "") -> None:
    folder = _run(source)
    files.append(File.generated(config, f"{name}.md", content=(folder / "page.md").read_text("utf-8") + footer))
    for path in transcript.saved_files(folder):
        files.append(File.generated(config, f"{name}/{path.name}", abs_src_path=str(path)))


def _run(source: Path) -> Path:
    """The folder with its transcript, which is kept until the source or the installed berm changes."""
    folder = ROOT / "build" / "transcripts" / source.stem
    page = folder / "page.md"
    inputs = [source, Path(transcript.__file__), *Path(find_spec("berm").origin).parent.rglob("*.py")]
    if not page.exists() or page.stat().st_mtime < max(path.stat().st_mtime for path in inputs):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if subprocess.run([sys.executable, transcript.__file__, source], cwd=folder).returncode:
            raise PluginError(f"{source.name} failed with the error above.")
    return folder
