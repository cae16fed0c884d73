"""The examples in the README and the manual run as written."""

import ast
import os
import re
import subprocess
import sys

import pytest
import typer.main

from duly import cli
from duly.schema.settings import Settings
from tests.support import ROOT
from tools import reference

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_python_examples(page, tmp_path):
    """A page's blocks are one program. Those marked `py` need something of the reader's and are only parsed."""
    done = subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_reference_names_every_setting_and_command():
    configuration, api = ((ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("configuration", "api"))
    assert [name for name in Settings.model_fields if f"DULY_{name.upper()}" not in configuration] == []
    assert [name for name in typer.main.get_command(cli.app).commands if f"duly {name}" not in api] == []


def test_the_generated_reference_is_current_and_whole():
    for page, text in reference.pages().items():
        assert page.read_text("utf-8") == text, "Run `make docs`."
        assert ": None" not in text, "An argument has no description."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere_and_sketches_parse(page):
    for target in re.findall(r"]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
    for sketch in blocks(page, "py"):
        compile(sketch, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def test_the_readmes_commands(tmp_path):
    [script] = [block for block in blocks(ROOT / "README.md", "sh") if block.startswith("duly ")]
    env = {**os.environ, "PATH": f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "Receipt" in done.stdout, done.stderr
