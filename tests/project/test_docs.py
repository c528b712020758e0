"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import warnings

import pytest

import pgmio
from tests.support.cli import pgmio_cli
from tests.support.places import ROOT, SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MAY_ANSWER_NO = ("diff", "validate")


def parts(text):
    """The words, without bars, and the numbers."""
    pieces = re.split(r"(\d+\.\d+)", re.sub("[█-▏]", "", text))
    return pieces[::2], [float(number) for number in pieces[1::2]]


def run_commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("pgmio "):
            _, *arguments = shlex.split(line, comments=True)
            outcome = pgmio_cli(*arguments)
            assert outcome.status <= (arguments[0] in MAY_ANSWER_NO), f"{line}\n{outcome.err}"
            yield outcome.out


@every_page
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    """An `output` block stands for the end of what the last command printed."""
    shutil.copytree(SAMPLES, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    names, printed = {"__name__": "example"}, [""]
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            printed += run_commands(code)
        elif language == "output" and page.name != "README.md":
            assert printed[-1].endswith(code)
        elif language == "output":  # the README's is of a learned model
            words, numbers = parts(code)
            found = parts("".join(printed[-1].splitlines(keepends=True)[-code.count("\n") :]))
            # Which of two equivalent graphs is learned can turn on a processor's last bit.
            assert found == (words, pytest.approx(numbers, abs=1e-3))
        elif language == "python":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pgmio.PgmioWarning)
                exec(compile(code, page.name, "exec"), names)
        elif language in ("json", "xml") and "pgmio" in code:
            (tmp_path / "example").write_text(code, "utf-8")
            assert pgmio.validate("example") == []


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings
            ]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
