"""Read a table in an xlsx workbook as a spreadsheet shows it."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from .._encoding.names import listed
from .chunks import (
    HEAD_ROWS,
    TEXT,
    FileChunk,
    Header,
    Source,
    cell_text,
    check_header,
    find_header,
    source_name,
)


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """As they are stored. openpyxl's own would make the text `_x000D_` the same as a carriage return."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as xml:
                for _, node in iterparse(xml):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


class _Sheet(WorkSheetParser):
    """openpyxl's public readers show a formula or its value, never both, and the quick one misses merges."""

    def __init__(self, sheet: Any, decimal: str | None, stale: bool) -> None:
        book, self.title = sheet.parent, sheet.title
        self.cells: dict[int, dict[int, str]] = {}  # by row and column, both from 1
        self.formulas: dict[tuple[int, int], Any] = {}  # the value that each has stored
        with sheet._get_source() as xml:
            super().__init__(
                xml, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
            )
            for row, cells in self.parse():
                if texts := {
                    c["column"]: cell_text(c["value"], decimal) for c in cells if c["value"] is not None
                }:
                    self.cells[row] = texts
        self.width = max(map(max, self.cells.values()), default=0)
        zeros = stale and set(self.formulas.values()) == {0}
        self.uncalculated = [at for at, value in self.formulas.items() if zeros or value is None]

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        if isinstance(text := cell["value"], str) and "_x" in text:  # such as _x000D_, or two for an emoji
            cell["value"] = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if element.find(FORMULA_TAG) is not None:
            self.formulas[cell["row"], cell["column"]] = "" if element.get("t") == "str" else cell["value"]
        return cell

    def head(self) -> Iterator[list[str]]:
        for row in range(1, HEAD_ROWS + 1):
            yield [self.cells.get(row, {}).get(j, "") for j in range(1, self.width + 1)]

    def fill_merged_cells(self, below: int) -> None:
        for span in self.merged_cells.mergeCell if self.merged_cells else ():
            top = self.cells.get(span.min_row, {})
            # Alone in its row and wider than a column, it is a heading or a footnote.
            if (
                span.min_row > below
                and span.min_col in top
                and (len(top) > 1 or span.min_col == span.max_col)
            ):
                filled = dict.fromkeys(range(span.min_col, span.max_col + 1), top[span.min_col])
                for row in range(span.min_row, span.max_row + 1):
                    self.cells.get(row, {}).update(filled)


def read_workbook(source: Source, wanted: Sequence[str], decimal: str | None) -> FileChunk:
    try:
        with open(source, "rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and such
            reader = _Reader(file, read_only=True, keep_links=False)
            reader.read()
            # XlsxWriter stores 0 for every formula, and asks whoever opens the file to calculate.
            stale = b'fullCalcOnLoad="1"' in reader.archive.read(reader.parser.workbook_part_name)
            headers: dict[str, Header] = {}

            def n_wanted(sheet: _Sheet) -> int:
                return headers.setdefault(sheet.title, find_header(sheet.head(), wanted)).n_wanted

            visible = (each for each in reader.wb.worksheets if each.sheet_state == "visible")
            sheet = max((_Sheet(each, decimal, stale) for each in visible), key=n_wanted)
            header = headers[sheet.title]
    except OSError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise BadZipFile(error) from None
    check_header(header.names, wanted, source)
    named = {j for j, name in enumerate(header.names, 1) if name}
    for row, j in sheet.uncalculated:
        if row == header.row or (row > header.row and j in named):
            raise ValueError(
                f"Cell {get_column_letter(j)}{row} of sheet {sheet.title!r} in {source_name(source)} holds a "
                "formula that was never calculated. Open the file in a spreadsheet, recalculate, and save it."
            )
    sheet.fill_merged_cells(header.row)
    rows = range(header.row + 1, max(sheet.cells) + 1)
    cells = [sheet.cells.get(row, {}) for row in rows]
    columns = [pa.array([row.get(j, "") for row in cells], TEXT) for j in range(1, sheet.width + 1)]
    chunk = FileChunk(header.names, columns, np.array(rows, np.int64)).without_empty_rows()
    del headers[sheet.title]
    if alike := [title for title, own in headers.items() if own.n_wanted == header.n_wanted]:
        return chunk.with_note(f"Only sheet {sheet.title!r} is read, and not {listed(alike, len(alike))}.")
    return chunk
