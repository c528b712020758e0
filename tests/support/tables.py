"""Short ways to read and prepare a table in tests."""

from pgmio.api.keywords import as_options
from pgmio.api.tables import open_table
from pgmio.core import events
from pgmio.data.options import ColumnOptions, ReadOptions
from pgmio.data.preparing.prepare import prepare


def prepared(table, target=None, known=(), **options):
    """The prepared table, and its warnings."""
    read, columns = as_options(options, ReadOptions, ColumnOptions)
    with events.collecting() as notices:
        return prepare(open_table(table, read), columns, target=target, known=known), notices


def variables_of(table, **options):
    return {v.name: v for v in prepared(table, **options)[0].dataset.variables}


def rows_of(table, **options):
    """The names, the rows as lists, and the codes of the warnings."""
    with events.collecting() as notices:
        source = open_table(table, ReadOptions(**options))
        rows = [list(row.values()) for chunk in source for row in chunk.to_pylist()]
    return source.names, rows, [notice.code for notice in notices]


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
