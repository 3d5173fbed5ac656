import numpy as np
from numpy.testing import assert_allclose

from optuna_swarm.space import Space
from optuna_swarm.space.curves import checkpoint, checkpoints, filled
from optuna_swarm.space.visited import SAME, Visited

GRID = Space(np.zeros(2), np.ones(2), np.ones(2), np.zeros(2, bool), np.zeros(2, bool))  # 2 x 2.
CELLS = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])
FREE = np.ones(2, bool)


def boxes(lower, upper):
    return Visited(lower, upper, np.full(lower.shape[1], SAME))


def test_a_box_covers_every_value_of_a_coordinate_that_it_spans():
    visited = boxes(np.array([[0.25, -np.inf], CELLS[3]]), np.array([[0.25, np.inf], CELLS[3]]))
    assert list(visited.unvisited(CELLS)) == [2]


def test_the_last_free_cell_is_found_and_then_none():
    assert_allclose(boxes(CELLS[:3], CELLS[:3]).find_gap(GRID, CELLS[0], FREE), CELLS[3])
    assert boxes(CELLS, CELLS).find_gap(GRID, CELLS[0], FREE) is None


def test_a_pinned_coordinate_is_not_moved_to_find_a_gap():
    visited = boxes(CELLS[:2], CELLS[:2])
    assert visited.find_gap(GRID, CELLS[0], np.array([False, True])) is None


def test_a_gap_on_a_continuous_axis_lies_just_past_the_nearest_side():
    visited = boxes(np.array([[0.0], [0.4]]), np.array([[0.4], [0.7]]))
    assert_allclose(visited.find_gap(Space.unit(1), np.array([0.1]), FREE[:1]), [0.7001])


def test_checkpoints_keep_five_bits_and_the_last_finite_report():
    assert [checkpoint(step) for step in (0, 31, 32, 33, 1000, 10**6)] == [
        0,
        31,
        32,
        34,
        1024,
        1015808,
    ]
    assert checkpoints({34: 2.0, 33: 3.0, 5: np.nan, 7: 4.0}) == {7: 4.0, 34: 2.0}


def test_a_report_stands_until_the_next_but_not_beyond_the_last():
    _ = np.nan
    assert_allclose(filled(np.array([[_, 3, _, 2, _]])), [[_, 3, 3, 2, _]])
