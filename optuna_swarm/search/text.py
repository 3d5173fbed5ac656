"""Users' text in files, where it must stay text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ..analysis.text import spreadsheet_text

EXCEL_UTF8 = "utf-8-sig"  # Excel reads Bangla and Devanagari only after a byte order mark


def csv_text(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    """Return rows of names and fractions. No name can turn into a spreadsheet's formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_cell(value) for value in row] for row in rows)
    return printable(text.getvalue())


def printable(text: str) -> str:
    """Escape the lone surrogates that stand for the bytes of a file name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return value if re.fullmatch(r"[-+]\d+(\.\d+)?", value) else spreadsheet_text(value)
    return "" if value is None else f"{value:.4f}"
