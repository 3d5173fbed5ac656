"""One HTML file that opens offline and tells a colleague what a study or a comparison found."""

from pathlib import Path

import jinja2
import optuna
from optuna.storages import BaseStorage
from optuna.study import Study
from plotly.offline import get_plotlyjs

from .compare.result import Comparison
from .compare.store import load_comparison, stored_tags
from .files import write_whole
from .pages import comparison_page, study_page
from .plots.style import FONTS

_SIGNATURE = b"Written by optuna-swarm."  # report.html ends with it
# A report that was cut short is known by its opening.
_OPENING = b"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>"""


def write_report(subject: Study | Comparison, path: str | Path) -> Path:
    """Write the verdict, the best configuration, the plots and how to repeat the run."""
    path = Path(path)
    if path.exists() and not _is_replaceable(path):
        raise ValueError(f"{path} exists and is no earlier report. Give the report another name.")
    page = comparison_page(subject) if isinstance(subject, Comparison) else study_page(subject)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    html = templates.get_template("report.html").render(
        page=page, plotly_js=get_plotlyjs(), fonts=FONTS
    )
    # File names that are not UTF-8 reach us as lone surrogates.
    write_whole(path, html.encode(errors="replace"))
    return path


def report_storage(storage: str | BaseStorage, name: str | None, path: str | Path) -> Path:
    """Write the report of the study or comparison called ``name``; None if there is only one."""
    storage = optuna.storages.get_storage(storage)
    tags = stored_tags(storage)
    choices = sorted({tag.get("name", study_name) for study_name, tag in tags.items()})
    if not choices:
        raise ValueError("The storage holds no study. Check its address.")
    if name is None and len(choices) == 1:
        name = choices[0]
    if name in tags:
        return write_report(optuna.load_study(study_name=name, storage=storage), path)
    if name in choices:
        return write_report(load_comparison(storage, name), path)
    problem = "The storage holds several studies" if name is None else f"There is no study {name!r}"
    raise ValueError(f"{problem}. Name one of: {', '.join(map(repr, choices))}.")


def _is_replaceable(path: Path) -> bool:
    if not (path.is_file() and path.suffix.lower() in (".html", ".htm")):
        return False
    content = path.read_bytes().replace(b"\r\n", b"\n")
    if b"</html>" in content[-100:]:
        return _SIGNATURE in content
    return _OPENING.startswith(content[: len(_OPENING)])
