"""The flags for reading a table and for its columns, and the account of what was decided."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from pgmio.cli import terminal
from pgmio.core.errors import OptionError
from pgmio.core.text import number_text, plural, quote
from pgmio.data.options import EVERY, SEPARATORS

_NAMES_SHOWN = 8
_BINNED_SHOWN = 6
_CUTS_SHOWN = 6
_METHODS = {"frequency": "by frequency", "width": "by width", "mdl": "by the class (MDL)"}
_SKIPPED = {
    "lines_above": "line{} above the table",
    "rows_below": "row{} below it",
    "comment_lines": "comment{}",
    "empty_rows": "empty row{}",
    "empty_columns": "empty column{} without a name",
    "row_names": "column{} of row names",
    "rows_without_class": "row{} without a class",
    "rows_of_no_weight": "row{} of weight 0",
}


def _reading(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Reading the table")


def _columns(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Columns")


@dataclass(frozen=True)
class ReadFlags:
    """`keywords()` gives those of `ReadOptions`."""

    na: Annotated[
        list[str] | None, _reading("[COL=]A,B", "More spellings of an empty cell, such as -99.")
    ] = None
    usual_na: Annotated[bool, _reading(None, "Take NA, ?, null and their kin as empty.")] = True
    weights: Annotated[
        str | None, _reading("COL", "The column that says how many cases a row stands for.")
    ] = None
    fold_case: Annotated[
        bool, _reading(None, "Merge values that differ only in case.", "--fold-case")
    ] = False
    sheet: Annotated[
        str | None, _reading("NAME", "A workbook's sheet, or its number. Default: the first.")
    ] = None
    separator: Annotated[
        str | None, _reading("SIGN", "Between cells: a sign, tab or space. Default: a guess.")
    ] = None
    decimal: Annotated[str | None, _reading(".|,", "The decimal mark. Default: a guess.")] = None
    quote: Annotated[str | None, _reading("SIGN", "The quote, or none. Default: a guess.")] = None
    encoding: Annotated[str | None, _reading("NAME", "As in cp1251. Default: a guess.")] = None
    header: Annotated[
        bool | None,
        _reading(
            None, "The first row names the columns. Default: a guess.", "--header/--no-header"
        ),
    ] = None
    skip_rows: Annotated[int | None, _reading("N", "Lines above the table. Default: a guess.")] = (
        None
    )
    skip_footer: Annotated[int | None, _reading("N", "Rows below the table. Default: a guess.")] = (
        None
    )
    comment: Annotated[
        str | None, _reading("TEXT", "Skip lines that begin so. Default: a guess.")
    ] = None
    empty_rows: Annotated[
        bool | None,
        _reading(
            None,
            "A row of empty cells is a case. Default: a guess.",
            "--empty-rows/--no-empty-rows",
        ),
    ] = None

    def keywords(self) -> dict[str, Any]:
        return {**vars(self), "na": _lists(self.na, "--na", named=False)}


@dataclass(frozen=True)
class ColumnFlags:
    """`keywords()` gives those of `ColumnOptions`."""

    keep: Annotated[
        list[str] | None, _columns("COL", "Use a column that would be left out as an identifier.")
    ] = None
    drop: Annotated[list[str] | None, _columns("COL", "Leave a column out.")] = None
    categorical: Annotated[
        list[str] | None, _columns("COL", "Take a column's numbers as states; '*' for all.")
    ] = None
    states: Annotated[list[str] | None, _columns("COL=A,B,C", "A column's states, in order.")] = (
        None
    )
    bins: Annotated[list[str] | None, _columns("[COL=]N", "How many bins. Default: 5.")] = None
    binning: Annotated[
        list[str] | None,
        _columns("[COL=]METHOD", "frequency, width or mdl. Default: frequency; mdl with --target."),
    ] = None
    cuts: Annotated[
        list[str] | None, _columns("COL=X,Y", "The numbers between a column's bins.")
    ] = None
    missing: Annotated[
        list[str] | None,
        _columns("[COL=]HOW", "An empty cell is unobserved (the default) or a state."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        return {
            **vars(self),
            "states": _lists(self.states, "--states", named=True),
            "cuts": _lists(self.cuts, "--cuts", named=True),
            "bins": _choices(self.bins),
            "binning": _choices(self.binning),
            "missing": _choices(self.missing),
        }


def _lists(items: list[str] | None, flag: str, named: bool) -> dict[str, list[str]] | None:
    """From `COL=a,b`. A value that holds a comma stands in double quotes."""
    lists: dict[str, list[str]] = defaultdict(list)
    for item in items or ():
        column, sign, values = item.rpartition("=") if flag == "--cuts" else item.partition("=")
        if not (column and sign):
            if named:
                raise OptionError(f"must be COLUMN=A,B,..., not {quote(item)}", flag)
            column, values = EVERY, item
        cells = next(csv.reader([" ".join(values.splitlines())], skipinitialspace=True))
        lists[column.strip()] += [cell.strip() for cell in cells]
    return dict(lists) or None


def _choices(items: list[str] | None) -> dict[str, str] | None:
    pairs = (item.rpartition("=") for item in items or ())
    return {column.strip() or EVERY: value.strip() for column, _, value in pairs} or None


def show_table_summary(summary: Mapping[str, Any], notes: Mapping[str, Any] = {}) -> Iterator[Any]:
    """What was read and decided, from `Prepared.summary` and `Prepared.notes`."""
    facts, columns = {**notes, **summary}, summary["columns"]
    size = plural(summary["rows"], "row")
    if "cases" in summary:
        size += f" ({summary['cases']:,} cases)"
    form = _form(facts)
    yield terminal.styled(f"Read {size} of {plural(len(columns), 'column')}") + terminal.styled(
        f" ({form})" if form else "", "dim"
    )
    by_use = defaultdict(list)
    for column in columns:
        by_use[column["use"]].append(column)
    skipped = [
        f"{facts[key]:,} {text.format('' if facts[key] == 1 else 's')}"
        for key, text in _SKIPPED.items()
        if facts.get(key)
    ]
    lines = {
        "kept": _names([column["name"] for column in by_use["kept"]]),
        "tick boxes": _names([c["name"] for c in by_use["kept"] if c["why"] == "tick box"]),
        "binned": _binned(by_use["binned"]),
        "left out": _names([f"{c['name']} ({c['why']})" for c in by_use["left out"]]),
        "skipped": ", ".join(skipped),
        "unobserved": _unobserved(by_use["kept"] + by_use["binned"], summary["rows"]),
    }
    rows = ((terminal.styled(label, "dim"), text) for label, text in lines.items() if text)
    yield terminal.grid(rows, "ll")


def _form(notes: Mapping[str, Any]) -> str:
    """How the file is written, as far as that is not plain CSV."""
    words = {sign: f"{name}s" for name, sign in SEPARATORS.items()}
    parts = [plural(notes["files"], "file") if "files" in notes else "", notes.get("format")]
    if "sheet" in notes:
        parts.append(f"sheet {quote(notes['sheet'])}")
    if notes.get("separator", ",") != ",":
        parts.append(f"separated by {words.get(notes['separator'], quote(notes['separator']))}")
    if notes.get("decimal") == ",":
        parts.append("decimal commas")
    if notes.get("encoding", "utf-8") != "utf-8":
        parts.append(notes["encoding"].upper().replace("CP125", "Windows-125"))
    if notes.get("header") is False:
        parts.append("no header")
    return ", ".join(filter(None, parts))


def _names(names: list[str], most: int = _NAMES_SHOWN) -> str:
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def _binned(columns: list[dict[str, Any]]) -> Any:
    if not columns:
        return ""
    shown = columns if len(columns) <= _BINNED_SHOWN + 1 else columns[:_BINNED_SHOWN]
    width = max(len(column["name"]) for column in shown)
    methods = dict.fromkeys(_METHODS.get(c["why"], f"by {c['why']}") for c in columns)
    lines = [f"{plural(len(columns), 'column')}, {' and '.join(methods)}"]
    for column in shown:
        cuts = _names([number_text(cut) for cut in column["cuts"]], _CUTS_SHOWN)
        lines.append(f"{column['name']:{width}}  {f'cut at {cuts}' if cuts else 'one bin'}")
    if len(shown) < len(columns):
        lines.append(f"and {len(columns) - len(shown):,} more")
    return "\n".join(lines)


def _unobserved(columns: list[dict[str, Any]], rows: int) -> str:
    holes = sorted((c for c in columns if c["unobserved"]), key=lambda c: -c["unobserved"])
    if not holes:
        return ""
    cells = sum(column["unobserved"] for column in holes)
    share = cells / (rows * len(columns))
    percent = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return f"{plural(cells, 'cell')} ({percent}), in {_names([c['name'] for c in holes], 3)}"
