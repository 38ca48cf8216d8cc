"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from berm.errors import DataError, listed, suggest
from berm.io.data.grid import SAMPLE_ROWS, Grid, cells_of, column_names, find_header, is_stored_number, text_of
from berm.io.data.notes import option

Rows: TypeAlias = list[tuple[int, list[Any]]]  # the rows that are not blank, each with its number in the sheet


def read_workbook(path: Path, sheet: str | int | None, skip: int | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            worksheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
            if sheet is None:
                names = [about.name for about in worksheets if about.visible == SheetVisibleEnum.Visible]
            else:
                names = [_named(path, sheet, [about.name for about in worksheets])]
            merges = path.suffix.lower() in (".xlsx", ".xlsm", ".xls")
            sheets = {name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges) for name in names}
    except (CalamineError, OSError) as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}.") from None
    name = _only_table(path, sheets)
    source, rows = f"sheet '{name}' of {path}", [row for row in sheets[name] if row[0] > (skip or 0)]
    if not rows:
        raise DataError(f"There is nothing after line {skip} in {source}.")
    first = [(line, [text_of(cell) for cell in row]) for line, row in rows[:SAMPLE_ROWS]]
    position = find_header(source, first) if skip is None else 0
    header, body = rows[position][1], rows[position + 1 :]
    if repeats := [line for line, row in body if row == header]:
        raise DataError(f"Line {repeats[0]} of {source} repeats the header.")
    columns = [cells_of([row[i] for _, row in body]) for i in range(len(header))]
    return Grid(source, column_names(first[position][1]), columns, np.array([line for line, _ in body], int))


def _named(path: Path, sheet: str | int, names: list[str]) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    if isinstance(sheet, str) and sheet in names:
        return sheet
    if str(sheet) not in numbered:
        raise DataError(f"{path} has no sheet {sheet!r} (numbers count from 1). {suggest(str(sheet), names)}")
    return numbered[str(sheet)]


def _rows(sheet: Any, has_merges: bool) -> Rows:
    rows = sheet.to_python(preserve_errors=True)  # #DIV/0! is a cell to mend, not a missing value
    top, left = sheet.start or (0, 0)
    kept = [i for i, row in enumerate(rows) if any(text_of(cell).strip() for cell in row)]
    # A cell that is merged downwards shows its value beside every row, but stores it in the first.
    for (first, column), (last, _) in (has_merges and sheet.merged_cell_ranges) or ():
        if 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return [(top + i + 1, rows[i]) for i in kept]


def _only_table(path: Path, sheets: dict[str, Rows]) -> str:
    """The one sheet with data. One that holds a single line or a single column of text is taken for notes."""
    filled = [name for name, rows in sheets.items() if rows]
    if not filled:
        raise DataError(f"{path} is empty in the sheets {listed(map(repr, sheets)) or 'that are visible'}.")
    tables = [name for name in filled if _is_table(sheets[name])] or filled
    if len(tables) > 1:
        raise DataError(
            f"{path} has data in several sheets: {listed(map(repr, tables))}. "
            f"Choose one, as in {option('sheet', tables[0])}."
        )
    return tables[0]


def _is_table(rows: Rows) -> bool:
    return len(rows) > 1 and (len(rows[0][1]) > 1 or any(is_stored_number(row[0]) for _, row in rows))
