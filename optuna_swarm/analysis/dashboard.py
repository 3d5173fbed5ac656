"""Put our figures and a search's winner on a study's page in optuna-dashboard."""

import csv
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from optuna.artifacts import FileSystemArtifactStore, get_all_artifact_meta, upload_artifact
from optuna.study import Study
from optuna.trial import FrozenTrial

from ..samplers.optuna_private import write_study_pieces
from . import attrs, plots
from .history import record
from .text import spreadsheet_text

# The dashboard plays no animations.
_FIGURES = (
    plots.plot_generations,
    plots.plot_leaders,
    plots.plot_diversity,
    plots.plot_accuracy_size,
    plots.plot_training_curves,
    plots.plot_confusion,
    plots.plot_misread,
)
_PIECE = 10_000  # characters: even if all are escaped, they fit a MySQL TEXT column
# A large figure is stored in pieces, which two threads must not interleave.
_DRAWING = threading.Lock()


class DashboardCallback:
    """An Optuna callback that keeps live figures on the study's page in optuna-dashboard.

    It draws after the first trial, then pauses for as long as it takes to keep drawing within
    ``share`` of the search's time. Call `refresh` after the search to show its last trials.
    """

    def __init__(self, *, share: float = 0.02) -> None:
        if not 0 < share <= 1:
            raise ValueError(f"share={share} must be above 0 and at most 1, such as 0.02.")
        self._share = share
        self._due = 0.0

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        if time.time() >= self._due:
            start, self._due = time.time(), float("inf")
            try:
                self.refresh(study)
            finally:
                self._due = start + (time.time() - start) / self._share

    def refresh(self, study: Study) -> None:
        """Draw every figure that has something to show, now."""
        with _DRAWING:
            for plot in _FIGURES:
                if (figure := plot(study)).data:
                    figure.layout.height = None  # The dashboard's cards have their own.
                    _store(study, plot.__name__, figure.to_json())


def _store(study: Study, name: str, json: str) -> None:
    """Store a figure where `optuna_dashboard.save_plotly_graph_object` would.

    That function takes half a second to import, and writes pieces so small that the dashboard
    can catch any figure half written. Here most figures are one write.
    """
    pieces = [json[start : start + _PIECE] for start in range(0, len(json), _PIECE)]
    write_study_pieces(study, f"dashboard:plot_data:{name}:", pieces)


def attach_winner(study: Study, artifact_dir: str | Path, files: Iterable[str | Path] = ()) -> None:
    """Attach ``files`` and the winner's confusion matrix to the study, as artifacts.

    They replace an earlier winner's artifacts of the same names. Start the dashboard with
    ``--artifact-dir`` to see them.
    """
    Path(artifact_dir).mkdir(parents=True, exist_ok=True)
    store = FileSystemArtifactStore(artifact_dir)
    earlier = {meta.filename: meta.artifact_id for meta in get_all_artifact_meta(study)}
    with TemporaryDirectory() as scratch:
        paths = [Path(file) for file in files]
        if (result := record(study, attrs.RESULT)).get("confusion"):
            paths.append(_write_confusion(result, Path(scratch, "confusion.csv")))
        for path in paths:
            if path.name in earlier:
                with path.open("rb") as content:
                    store.write(earlier[path.name], content)
            else:
                upload_artifact(artifact_store=store, file_path=str(path), study_or_trial=study)


def _write_confusion(result: dict[str, Any], path: Path) -> Path:
    names = [spreadsheet_text(name) for name in result["classes"]]
    # Excel reads Bangla and Devanagari only after a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = ([name, *row] for name, row in zip(names, result["confusion"], strict=True))
        csv.writer(file).writerows([["true \\ predicted", *names], *rows])
    return path
