import pytest

from optuna_swarm.analysis.text import percent, readable, readable_column, shortened


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.123456, "0.1235"),
        (0.99996, "0.99996"),
        (1000.27, "1000.3"),
        (10_000.0, "10000"),
        (1234567.0, "1234567"),
        (0.1 * 3 * 10, "3"),
        (-2.5e-9, "-2.5e-09"),
        (1.23456e20, "1.235e+20"),
        (float("inf"), "inf"),
        (None, "None"),
    ],
)
def test_a_number_is_short_but_never_passes_for_another(value, text):
    assert readable(value) == text


def test_a_column_tells_its_numbers_apart_but_not_their_rounding_errors():
    assert readable_column([0.123451, 0.123459, "x"]) == ["0.12345", "0.12346", "x"]
    assert readable_column([0.1 + 0.2, 0.3, 1 / 3]) == ["0.3", "0.3", "0.3333"]


def test_only_a_perfect_score_reads_100_percent():
    assert [percent(share) for share in (0.99996, 1, 0.5)] == ["99.996%", "100.00%", "50.00%"]


def test_names_are_never_cut_so_that_two_read_the_same():
    assert shortened(["character_1_ka", "character_25_motosaw"], 9) == ["…1_ka", "…25_…osaw"]
    assert shortened(["abcd-1-wxyz", "abcd-2-wxyz", "x"], 5) == ["abcd-1-wxyz", "abcd-2-wxyz", "x"]
