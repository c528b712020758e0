"""The command line's spelling of the options, and its account of a table."""

import pytest

from pgmio import OptionError
from pgmio.cli import terminal
from pgmio.cli.table_options import ColumnFlags, ReadFlags, show_table_summary
from pgmio.data.options import ColumnOptions, ReadOptions
from tests.support.tables import prepared, saved, variables_of


def test_flags_and_keywords_are_one_list():
    assert ReadOptions(**ReadFlags().keywords()) == ReadOptions()
    assert ColumnOptions(**ColumnFlags().keywords()) == ColumnOptions()
    assert ReadFlags().keywords().keys() == vars(ReadOptions()).keys()
    assert ColumnFlags().keywords().keys() == vars(ColumnOptions()).keys()


def test_options_by_column():
    flags = ColumnFlags(states=['size=<=5, "6,7"'], bins=["3", "a=b=8"], cuts=["x=-1,2.5"])
    assert ColumnOptions(**flags.keywords()).given() == {
        "states": {"size": ["<=5", "6,7"]},
        "bins": {"*": 3, "a=b": 8},
        "cuts": {"x": [-1, 2.5]},
    }
    na = ReadFlags(na=["-99,n.d.", "age=0", "-1"]).keywords()["na"]
    assert na == {"*": ["-99", "n.d.", "-1"], "age": ["0"]}
    with pytest.raises(OptionError, match="--cuts: must be COLUMN=A,B"):
        ColumnFlags(cuts=["1,2"]).keywords()


def test_a_comma_separates_names_unless_it_is_part_of_one():
    table = {name: ["x", "y"] for name in ("a", "b", "c", "a,b")}
    assert list(variables_of(table, drop="a,b")) == ["a", "b", "c"]
    assert list(variables_of(table, drop="a, c")) == ["b", "a,b"]


def test_the_summary(tmp_path, capsys):
    rows = "".join(f"{i + 1};{i},5;{'ab'[i % 2] if i else ''}\n" for i in range(20))
    found, _ = prepared(saved(tmp_path, "Title\nid;size;kind\n" + rows), bins=2)
    terminal.show(show_table_summary(found.summary, found.notes))
    assert capsys.readouterr().out.splitlines() == [
        "Read 20 rows of 3 columns (separated by semicolons, decimal commas)",
        "  kept        kind",
        "  binned      1 column, by frequency",
        "              size  cut at 10",
        "  left out    id (identifier)",
        "  skipped     1 line above the table",
        "  unobserved  1 cell (2.5%), in kind",
    ]
