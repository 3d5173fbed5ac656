"""Keep users' names as text, wherever they are written."""

import html


def plotly_text(value: object) -> str:
    """Return ``value`` for a Plotly label, which would read tags, $maths$ and %{templates}."""
    return html.escape(str(value), quote=False).replace("$", "&#36;").replace("%", "&#37;")


def spreadsheet_text(value: object) -> str:
    """Return ``value`` for a CSV cell, where a spreadsheet would run it as a formula."""
    text = str(value)
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text


def short(value: object) -> str:
    """Return a parameter or a score for reading: floats get four significant digits."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
