"""Put our figures and a search's winner on a study's page in optuna-dashboard."""

import atexit
import logging
import sys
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
_QUICK_FIGURES: dict[str, Any] = {
    "": plot_result,  # It orders figures by the hash of their id, and only this one's is always 0.
    "plot_generations": plots.plot_generations,
    "plot_leaders": plots.plot_leaders,
    "plot_diversity": plots.plot_diversity,
    "plot_front": plots.plot_front,
    "plot_accuracy_size": plots.plot_accuracy_size,
    "plot_training_curves": plots.plot_training_curves,
    "plot_confusion": partial(plots.plot_confusion, max_classes=15),
    "plot_misread": partial(plots.plot_misread, max_images=15),
}
# Fitting a surrogate takes ten times as long as all the rest, which must not wait for it.
_SLOW_FIGURES = {"plot_effects": partial(plots.plot_effects, max_params=4)}
_PAUSE_AFTER_IMPORTS = 2.0  # seconds; a drawing that loaded libraries says little about the next
_DRAWING = threading.RLock()  # Plotly is not safe in threads.

_logger = logging.getLogger(__name__)


class DashboardCallback:
    """An Optuna callback that keeps live figures on the study's page in optuna-dashboard.

    It draws after the first trial, then pauses for as long as it takes to keep drawing within
    ``share`` of the search's time. Trials that finish in a pause are drawn when it is over, or
    when Python exits. A drawing that fails is logged, and the study goes on.
    """

    writes_to_storage = True  # so `compare`, which runs studies in memory, gives it the stored one

    def __init__(self, *, share: float = 0.02) -> None:
        if not 0 < share <= 1:
            raise ValueError(f"share={share} must be above 0 and at most 1, such as 0.02.")
        self._share = share
        self._throttles = [_Throttle(group, share / 2) for group in (_QUICK_FIGURES, _SLOW_FIGURES)]

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        with _DRAWING:
            for throttle in self._throttles:
                throttle.request(study)

    def refresh(self, study: Study) -> None:
        """Draw every figure now."""
        with _DRAWING:
            for throttle in self._throttles:
                throttle.waiting.pop(study.study_name, None)
                draw(study, throttle.figures)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), share=self._share), ()


def draw(study: Study, figures: dict[str, Any]) -> None:
    """Store figures where `optuna_dashboard.save_plotly_graph_object` would, but each at once.

    One that has nothing to show is stored only to replace its earlier self.
    """
    stored = study_system_attrs(study)
    for name, plot in figures.items():
        figure, prefix = plot(study), f"dashboard:plot_data:{name}:"
        if figure.data or f"{prefix}0" in stored:
            figure.layout.height = None  # The dashboard's cards have their own.
            write_study_text(study, prefix, figure.to_json(engine="json"))


class _Throttle:
    """Draws some figures on request, or as soon after it as their share of the time allows."""

    def __init__(self, figures: dict[str, Any], share: float) -> None:
        self.figures, self._share, self._due = figures, share, 0.0
        self.waiting: dict[str, Study] = {}
        self._timer: threading.Timer | None = None

    def request(self, study: Study) -> None:
        self.waiting[study.study_name] = study
        if time.time() >= self._due:
            self._catch_up()
        elif self._timer is None:
            self._timer = threading.Timer(self._due - time.time(), self._catch_up)
            self._timer.daemon = True
            self._timer.start()
            atexit.register(self._catch_up)

    def _catch_up(self) -> None:
        with _DRAWING:
            if self._timer:
                self._timer.cancel()
                atexit.unregister(self._catch_up)
                self._timer = None
            start, modules = time.time(), len(sys.modules)
            while self.waiting:
                name, study = self.waiting.popitem()
                try:
                    draw(study, self.figures)
                except Exception as error:
                    _logger.warning("The figures of %r were not drawn: %r", name, error)
            pause = (time.time() - start) / self._share
            if len(sys.modules) > modules:
                pause = min(pause, _PAUSE_AFTER_IMPORTS)
            self._due = max(self._due, start + pause)
