"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import tauflow
from tauflow.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OPTIONAL = ("jitcdde", "sktime")


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """Return the Python blocks, padded so that a traceback gives the page's line numbers."""
    text = text_of(page)
    blocks = re.finditer(r"```python\n(.*?)```", text, flags=re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


def prose(page):
    return re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    names = {"__name__": "__main__"}
    try:
        for example in examples(page):
            for package in OPTIONAL:
                if package in example:
                    pytest.importorskip(package)
            if "folder /" in example:
                names["folder"] = request.getfixturevalue("shared_data") / "real"
            exec(compile(example, page, "exec"), names)
    finally:
        pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_reference_lists_every_public_name_and_command():
    listed = set(re.findall(r"`([\w ]+)`", text_of(ROOT / "docs" / "reference.md")))
    assert {*tauflow.__all__, *(f"tauflow {name}" for name in main.commands)} - listed == set()
