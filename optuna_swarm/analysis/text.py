"""Names that stay text wherever they are written, and numbers that keep their meaning."""

import html
from collections.abc import Iterable, Sequence
from math import isfinite

_FEWEST_DIGITS = 4
_MOST_DIGITS = 13  # Beyond this, differences are floating point's own.


def plotly_text(value: object) -> str:
    """Return ``value`` for a Plotly label, which would read tags, $maths$ and %{templates}."""
    return html.escape(str(value), quote=False).replace("$", "&#36;").replace("%", "&#37;")


def spreadsheet_text(value: object) -> str:
    """Return ``value`` for a CSV cell, where a spreadsheet would run it as a formula."""
    text = str(value)
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text


def shortened(names: Sequence[str], length: int) -> list[str]:
    """Cut long names to about ``length``, but never so that two of them read the same.

    A start that all of them share goes first, then each name's middle.
    """
    first, last = min(names), max(names)
    shared = next((i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), 0)
    if shared > 3 and max(map(len, names)) > length:
        names = [f"…{name[shared:]}" for name in names]
    while True:
        head, tail = length // 2, (length - 1) // 2
        cut = [n if len(n) <= length else f"{n[:head]}…{n[-tail:]}" for n in names]
        if len(set(cut)) == len(set(names)):
            return cut
        length += 2


def digits_for(values: Iterable[object]) -> int:
    """Return how many significant digits tell apart all the floats among ``values``."""
    floats = {value for value in values if isinstance(value, float)}

    def distinct(digits: int) -> int:
        return len({f"{value:.{digits}g}" for value in floats})

    most = distinct(_MOST_DIGITS)
    return next(n for n in range(_FEWEST_DIGITS, _MOST_DIGITS + 1) if distinct(n) >= most)


def readable(value: object, digits: int = _FEWEST_DIGITS) -> str:
    """Return a parameter or a score as text. Floats get ``digits`` significant digits or more.

    They keep all digits before the point, and never pass for a whole number, as 0.99996 would.
    """
    if not isinstance(value, float) or not isfinite(value):
        return str(value)
    if abs(value) < 10**_MOST_DIGITS:
        digits = max(digits, len(str(int(abs(value)))))
    while digits < _MOST_DIGITS and value % 1 and float(f"{value:.{digits}g}").is_integer():
        digits += 1
    return f"{value:.{digits}g}"


def readable_column(values: Iterable[object]) -> list[str]:
    """Return values that will be compared as text, with enough digits to tell them apart."""
    values = list(values)
    digits = digits_for(values)
    return [readable(value, digits) for value in values]


def percent(share: float, decimals: int = 2) -> str:
    """Return a share as a percentage, which reads 0% or 100% only if it is."""
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100) and decimals < _MOST_DIGITS:
        decimals += 1
    return f"{share:.{decimals}%}"


def listing(names: Iterable[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
