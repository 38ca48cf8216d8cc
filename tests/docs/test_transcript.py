"""The site's pages with output show what the code really printed and saved."""

import subprocess
import sys
from pathlib import Path

TRANSCRIPT = Path(__file__).parents[2] / "docs" / "hooks" / "transcript.py"


def run(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return subprocess.run([sys.executable, TRANSCRIPT, name], cwd=folder, capture_output=True, text=True)


def test_output_warnings_and_figures_follow_their_own_cell(tmp_path):
    first, second = "x = 6\nopen('a.png', 'w').close()", "import warnings\nwarnings.warn('odd')\nprint(x * 7)"
    script = f"# %% [markdown]\n# # Title\n#\n# Five µV.\n\n# %%\n{first}\n\n# %%\n{second}\n"
    assert run(tmp_path, "tour.py", script).returncode == 0
    assert (tmp_path / "page.md").read_text("utf-8") == (
        f"# Title\n\nFive µV.\n\n```python\n{first}\n```\n\n![a.png](tour/a.png)\n\n```python\n{second}\n```\n\n"
        "````{ .text .output .no-copy }\nUserWarning: odd\n42\n````\n"
    )


def test_a_failing_block_leaves_no_page(tmp_path):
    failed = run(tmp_path, "guide.md", "# Guide\n\n```python\n1 / 0\n```\n")
    assert failed.returncode and "ZeroDivisionError" in failed.stderr
    assert not (tmp_path / "page.md").exists()
