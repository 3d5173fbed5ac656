"""A user's own recipe, taken from the manual."""

import os
import re
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from optuna_swarm.nets import SignCNN
from optuna_swarm.search import RECIPES, HeldOut, Recipe, compare, load, search
from optuna_swarm.search.builtin import find_recipe

pytestmark = pytest.mark.usefixtures("no_figures")

MANUAL = (Path(__file__).parents[2] / "docs/recipes.md").read_text("utf-8")
CODE = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write my_file.py in the working folder, as a new process would find it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(code=CODE):
        sys.modules.pop("my_file", None)
        Path("my_file.py").write_text(code, "utf-8")

    yield write
    sys.modules.pop("my_file", None)


@pytest.fixture
def own(quick):
    return quick | {"recipe": "my_file:RECIPE", "ranges": None, "final_epochs": 20}


def test_it_searches_resumes_and_predicts(write, own, glyphs):
    write()
    result = search(data=glyphs(90), **own)
    pixels, labels = glyphs(9, seed=1)

    assert len(CODE.splitlines()) <= 30
    assert result.study == "MLP-images"
    assert search(data=glyphs(90), **own | {"recipe": "./my_file.py:RECIPE"}) == result
    answers = load(result.out, "my_file:RECIPE").predict(pixels)
    assert [answer.label for answer in answers] == labels.tolist()


def test_annotations_may_name_what_only_a_type_checker_imports(write, own, glyphs):
    write(annotated := CODE.replace("from_trial(cls, trial,", "from_trial(cls, trial: Trial,"))

    assert annotated != CODE
    assert search(data=glyphs(90), **own).study == "MLP-images"


def test_a_model_file_imports_nothing(write, own, glyphs):
    write()
    result = search(data=glyphs(60), **own | {"trials": 1, "final_epochs": 1})
    write()

    with pytest.raises(ValueError, match=r"holds a MLP.* Name its recipe"):
        load(result.out)
    with pytest.raises(ValueError, match="this recipe's net is SignCNN"):
        load(result.out, "sign-cnn")
    assert "my_file" not in sys.modules


def test_an_edited_net_cannot_join_the_study(write, own, glyphs):
    write()
    search(data=glyphs(60), final=False, **own)
    write(CODE.replace("nn.ReLU()", "nn.PReLU()"))
    with pytest.raises(ValueError, match="now builds another net"):
        search(data=glyphs(60), **own)


def test_a_subclass_of_a_built_in_net_loads_as_itself(glyphs, quick):
    recipe = Recipe(type("SignCNN", (SignCNN,), {}))
    result = search(recipe, glyphs(60), **quick | {"trials": 1})

    assert type(load(result.out, recipe).net) is recipe.net
    with pytest.raises(ValueError, match="Name its recipe"):
        load(result.out)


def test_a_varied_recipe_keeps_its_own_net_and_cannot_join_the_originals_study(glyphs, quick):
    original, mine = RECIPES["sign-cnn"], type("Mine", (SignCNN,), {})
    quick |= {"data": glyphs(60), "trials": 1, "final": False}
    search(original, **quick)

    assert replace(original, net=mine).under("paper").net is mine
    for change in ({"net": mine}, {"net_options": {}}, {"protocol": HeldOut(folds=2)}):
        with pytest.raises(ValueError, match="was run with"):
            search(replace(original, **change), **quick)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"protocol": "paper"}, "The recipe MLP follows no paper"),
        ({"backbone": "microsoft/resnet-18"}, "has no backbone"),
        ({"ranges": {"width": (1, 2)}}, "no range named 'width'"),
        ({"recipe": "my_file:MLP"}, "has no Recipe named MLP"),
        ({"recipe": "no.such:RECIPE"}, "There is no file no.such.py"),
        ({"recipe": "your_file:RECIPE"}, "There is no file your_file.py"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(change, message, write, own, glyphs):
    write()
    with pytest.raises(ValueError, match=message):
        search(data=glyphs(30), **own | change)
    assert not own["out"].exists()


def test_a_file_that_is_named_like_a_loaded_module_is_refused(write):
    Path("json.py").write_text(CODE, "utf-8")
    with pytest.raises(ValueError, match=r"Rename json\.py"):
        find_recipe("json:RECIPE")


def test_a_net_that_could_not_be_saved_is_refused_at_once(write, own, glyphs):
    write(CODE.replace("self.save_hyperparameters()", "pass"))
    with pytest.raises(ValueError, match=r"call self\.save_hyperparameters"):
        search(data=glyphs(30), **own)


def test_a_comparison_resumes_a_built_in_recipe_but_not_ones_own(glyphs, quick, trainings):
    del quick["final_epochs"]
    quick |= {"data": glyphs(30), "samplers": ["pso"], "seeds": 1, "trials": 1}
    counts = []
    for recipe in ["sign-cnn"] * 2 + [replace(find_recipe("sign-cnn"), trials=1)]:
        comparison = compare(recipe, **quick)
        counts.append(len(trainings))

    assert counts == [3, 3, 6]
    assert set(comparison.curves) == {"pso", "tpe", "random"}


@pytest.mark.slow
def test_a_comparison_under_a_paper_protocol_reports_its_caveat(glyphs, quick):
    del quick["final_epochs"]
    compare("sign-cnn", glyphs(30), ["tpe"], seeds=1, protocol="paper", **quick | {"trials": 1})
    [report] = quick["out"].glob("*.html")
    assert "its winner on the test images" in report.read_text("utf-8")


@pytest.mark.slow
def test_it_reaches_other_workers(write, own, glyphs, study_of):
    def hold_the_first_worker(study, trial):
        study.set_user_attr(f"worker {os.getpid()}", True)
        while sum(key.startswith("worker") for key in study.user_attrs) < 2:
            time.sleep(0.1)

    write()
    own |= {"trials": 4, "workers": 2, "callbacks": [hold_the_first_worker]}
    result = search(data=glyphs(60), **own)

    assert result.trials == 4
    assert sum(key.startswith("worker") for key in study_of(result).user_attrs) == 2
