"""Put our figures and a search's winner on a study's page in optuna-dashboard."""

import atexit
import logging
import threading
import time
from functools import partial
from typing import Any

from optuna.study import Study
from optuna.trial import FrozenTrial

from ..samplers.optuna_private import study_system_attrs, write_study_text
from . import plots
from .plots.answers import plot_result
from .winner import attach_winner

__all__ = ["DashboardCallback", "attach_winner"]

# By the id that each is stored under. The dashboard plays no animations, and its cards are small.
_FIGURES: dict[str, Any] = {
    "": plot_result,  # It orders figures by the hash of their id, and only this one's is always 0.
    "plot_generations": plots.plot_generations,
    "plot_leaders": plots.plot_leaders,
    "plot_diversity": plots.plot_diversity,
    "plot_effects": partial(plots.plot_effects, max_params=4),
    "plot_front": plots.plot_front,
    "plot_accuracy_size": plots.plot_accuracy_size,
    "plot_training_curves": plots.plot_training_curves,
    "plot_confusion": partial(plots.plot_confusion, max_classes=15),
    "plot_misread": partial(plots.plot_misread, max_images=15),
}
_FIRST_PAUSE = 2.0  # seconds; the first drawing loads Plotly, and says little about the next
_DRAWING = threading.RLock()  # Plotly is not safe in threads.

_logger = logging.getLogger(__name__)


class DashboardCallback:
    """An Optuna callback that keeps live figures on the study's page in optuna-dashboard.

    It draws after the first trial, then pauses for as long as it takes to keep drawing within
    ``share`` of the search's time. Trials that finish in a pause are drawn when it is over, or
    when Python exits. A drawing that fails is logged, and the study goes on.
    """

    def __init__(self, *, share: float = 0.02) -> None:
        if not 0 < share <= 1:
            raise ValueError(f"share={share} must be above 0 and at most 1, such as 0.02.")
        self._share = share
        self._due: float | None = None
        self._behind: dict[str, Study] = {}  # Studies with trials that are not drawn yet.
        self._timer: threading.Timer | None = None

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        with _DRAWING:
            self._behind[study.study_name] = study
            if self._due is None or time.time() >= self._due:
                self._catch_up()
            elif self._timer is None:
                self._timer = threading.Timer(self._due - time.time(), self._catch_up)
                self._timer.daemon = True
                self._timer.start()
                atexit.register(self._catch_up)

    def refresh(self, study: Study) -> None:
        """Draw every figure now. One that no longer has anything to show says so."""
        with _DRAWING:
            self._behind.pop(study.study_name, None)
            stored = study_system_attrs(study)
            for name, plot in _FIGURES.items():
                # Where optuna_dashboard.save_plotly_graph_object writes, though not all at once.
                figure, prefix = plot(study), f"dashboard:plot_data:{name}:"
                if figure.data or f"{prefix}0" in stored:
                    figure.layout.height = None  # The dashboard's cards have their own.
                    write_study_text(study, prefix, figure.to_json(engine="json"))

    def _catch_up(self) -> None:
        with _DRAWING:
            if self._timer:
                self._timer.cancel()
                atexit.unregister(self._catch_up)
            start, self._timer = time.time(), None
            while self._behind:
                name, study = self._behind.popitem()
                try:
                    self.refresh(study)
                except Exception as error:
                    _logger.warning("The figures of %r were not drawn: %r", name, error)
            pause = (time.time() - start) / self._share
            self._due = start + (min(pause, _FIRST_PAUSE) if self._due is None else pause)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), share=self._share), ()
