"""The manual is true: its examples run, its links lead somewhere, and it has every cited rule."""

import re
from pathlib import Path

import pytest
from support import run_python

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")])
SOURCES = {".py", ".pyx", ".pxd", ".pyi", ".api", ".c", ".cpp", ".h", ".hpp", ".hip", ".cu", ".md"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def without_code(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", without_code(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_examples_run(page, tmp_path):
    """A page's Python examples run one after another, as a reader would type them."""
    if examples := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S):
        script = tmp_path / "page.py"
        script.write_text("\n".join(examples))
        run_python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`.*?`", "", without_code(page), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_python_files_that_are_named_exist(page):
    for name in re.findall(r"`([\w/]+/\w+\.pyx?)`", without_code(page)):
        assert any(any((ROOT / top).rglob(name)) for top in ("src", "tests")) or (
            (ROOT / name).exists()
        ), name


def test_each_cited_rule_is_defined_once():
    defined = re.findall(r"^- \*\*([A-Z]+-\d+)\*\*", (ROOT / "docs/rules.md").read_text(), re.M)
    assert len(defined) == len(set(defined))
    citation = re.compile(r"\b(?!UTF|SHA|ISO|IEEE|CRC|GPT|AVX|BLAS)[A-Z]{2,5}-\d{1,2}\b")
    cited = {
        (rule, str(path.relative_to(ROOT)))
        for top in ("src", "tests", "benchmarks", "docs")
        for path in (ROOT / top).rglob("*")
        if path.suffix in SOURCES
        for rule in citation.findall(path.read_text())
    }
    assert len(cited) > len(defined)
    assert [each for each in cited if each[0] not in defined] == []
