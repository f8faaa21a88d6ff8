"""A table on the wire."""

import itertools
import json
from collections.abc import Iterator

from clfleet_proto.table import Table, chained
from clfleet_proto.v1.admin_pb2 import Page

_PAGE_ROWS = 2048


def to_page(table: Table) -> Page:
    return Page(columns=table.columns, rows_json=json.dumps(list(table.rows)))


def to_pages(table: Table) -> Iterator[Page]:
    rows = iter(table.rows)
    while True:
        batch = list(itertools.islice(rows, _PAGE_ROWS))
        yield to_page(Table(table.columns, batch))
        if len(batch) < _PAGE_ROWS:
            return


def from_pages(pages: Iterator[Page]) -> Table:
    return chained(Table(list(page.columns), json.loads(page.rows_json)) for page in pages)
