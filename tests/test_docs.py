"""The Python examples of each page run, top to bottom, in an empty folder."""

import ast
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# What the extras install. Any other missing import is the page's fault.
OPTIONAL = {
    "accelerate",
    "datasets",
    "megatron",
    "pyarrow",
    "ray",
    "sentence_transformers",
    "sentencepiece",
    "tokenizers",
    "torch",
    "transformers",
}


def examples(markdown):
    """The page's code alone, each line where it is in the page, so that tracebacks point there."""
    lines = []
    for fence in FENCE.finditer(markdown):
        lines += [""] * (markdown.count("\n", 0, fence.start(2)) - len(lines))
        lines += [line.removeprefix(fence[1]) for line in fence[2].split("\n")[:-1]]
    return "\n".join(lines)


def imported(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def run(page, folder):
    script, empty = folder / f"{page.stem}.md.py", folder / "empty"
    script.write_text(examples(page.read_text(encoding="utf-8")), encoding="utf-8")
    empty.mkdir()
    command = [sys.executable, "-X", "utf8", script]
    return subprocess.run(command, cwd=empty, capture_output=True, encoding="utf-8", timeout=600)


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if "```python" in page.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    markdown = page.read_text(encoding="utf-8")
    assert len(FENCE.findall(markdown)) == markdown.count("```python"), "a fence is malformed"
    if missing := [
        name for name in OPTIONAL.intersection(imported(examples(markdown))) if not find_spec(name)
    ]:
        pytest.skip(f"needs {', '.join(sorted(missing))}")
    outcome = run(page, tmp_path)
    assert outcome.returncode == 0, outcome.stderr


def test_a_wrong_example_fails_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n```py\nx = ?\n```\n- item\n  ```python\n  assert x == 2\n  ```\n")
    outcome = run(page, tmp_path)
    assert outcome.returncode == 1
    assert "line 9" in outcome.stderr
    assert "AssertionError" in outcome.stderr
