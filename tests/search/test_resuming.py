"""Running a search again: what is kept, what is repaired and what is refused."""

import errno
import json
import os
from pathlib import Path

import numpy as np
import optuna
import pytest

from optuna_swarm.search import folder, load, search

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def again(glyphs, quick):
    quick |= {"trials": 1, "epochs": 1, "final_epochs": 1}
    return lambda **changes: search(**{"recipe": "sign-cnn", "data": glyphs(60)} | quick | changes)


@pytest.fixture
def out(quick):
    return quick["out"]


def outputs(out):
    names = ("model.safetensors", "result.json", "test.csv")
    return {name: (out / name).read_bytes() for name in names}


def test_the_same_call_finishes_an_interrupted_search_and_then_rests(again, out, trainings):
    def interrupt(study, trial):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        again(trials=2, callbacks=[interrupt])
    finished, files, count = again(trials=2), outputs(out), len(trainings)

    assert finished.trials == 2
    assert again(trials=2) == again(trials=None, final_epochs=None) == finished
    assert (outputs(out), len(trainings)) == (files, count)
    assert not (out / "earlier").exists()
    assert again(trials=3).trials == 3


def test_a_new_final_training_keeps_the_earlier_results(again, out):
    again()
    before = outputs(out)
    again(final_epochs=2)

    assert outputs(out / "earlier/1") == before
    assert (out / "model.safetensors").read_bytes() != before["model.safetensors"]


def test_folds_that_are_asked_for_later_leave_the_model_alone(again, out):
    again()
    model = (out / "model.safetensors").read_bytes()

    assert len(again(folds=2).cross_validation["accuracy"]) == 2
    assert (out / "model.safetensors").read_bytes() == model


def test_a_deleted_study_does_not_hand_its_model_to_other_images(again, out, glyphs):
    again(test=glyphs(30, seed=1))
    before = outputs(out)
    (out / "study.db").unlink()
    again(test=glyphs(30, seed=1), data=glyphs(90, seed=2))

    assert (out / "model.safetensors").read_bytes() != before["model.safetensors"]
    assert outputs(out / "earlier/1") == before


DAMAGE = {
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "flipped": lambda file: file.write_bytes(file.read_bytes()[:-4] + b"\1\2\3\4"),
    "deleted": Path.unlink,
    "emptied": lambda file: file.write_bytes(b""),
    "nulled": lambda file: file.write_text('{"basis": null}'),
}


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *(("model.safetensors", damage) for damage in ("truncated", "flipped", "deleted")),
        ("result.json", "truncated"),
        ("result.json", "nulled"),
        ("test.csv", "deleted"),
        ("run.json", "emptied"),
    ],
)
def test_a_damaged_file_is_restored_without_training(name, damage, again, out, trainings):
    result, files, count = again(), outputs(out), len(trainings)
    DAMAGE[damage](out / name)

    assert again() == result
    assert (outputs(out), len(trainings)) == (files, count)


def test_a_model_that_is_lost_with_its_copy_is_trained_again(again, out):
    again()
    for file in [out / "model.safetensors", *(out / "artifacts").iterdir()]:
        file.write_bytes(b"")
    again()
    assert load(out).classes


def test_an_artifact_that_the_dashboard_deleted_comes_back(again, out, study_of):
    study = study_of(result := again())
    for meta in optuna.artifacts.get_all_artifact_meta(study):  # as optuna-dashboard does it
        study._storage.set_study_system_attr(
            study._study_id, f"artifacts:{meta.artifact_id}", "null"
        )
        (out / "artifacts" / meta.artifact_id).unlink()

    assert again() == result
    copies = [file.read_bytes() for file in (out / "artifacts").iterdir()]
    assert (out / "model.safetensors").read_bytes() in copies


def test_a_full_disk_leaves_the_current_results(again, out, monkeypatch):
    def write_until_full(path, content):
        if path.name == "test.csv":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        path.write_bytes(content)

    again()
    before, names = outputs(out), {*out.iterdir()}
    monkeypatch.setattr(folder, "write_whole", write_until_full)
    with pytest.raises(OSError, match="space"):
        again(final_epochs=2)
    assert (outputs(out), {*out.iterdir()}) == (before, names)


def test_a_test_csv_that_excel_holds_open_costs_nothing(again, out, monkeypatch):
    def replace_unless_locked(draft, target):
        if target == out / "test.csv":
            raise PermissionError(errno.EACCES, "Access is denied")  # as on Windows
        return replace(draft, target)

    again()
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", replace_unless_locked)

    assert again(final_epochs=2).final_epochs == 2
    assert json.loads((out / "result.json").read_bytes())["final_epochs"] == 2
    assert (out / "test-1.csv").read_bytes().startswith(b"\xef\xbb\xbfimage,")


def test_another_search_cannot_join_the_study(again, study_of):
    result = again(final=False)
    for reason, change in {
        "recipe 'sign-cnn', not 'sign-cnn-layerwise'": {"recipe": "sign-cnn-layerwise"},
        "protocol 'heldout', not 'paper'": {"protocol": "paper"},
        "other data": {"test_share": 0.5},
        "epochs 1, not 3": {"epochs": 3},
        "seed 0, not 1": {"seed": 1},
        "mirror None, not True": {"mirror": True},
        "holds the results of the study 'sign-cnn-images'": {"study": "second"},
    }.items():
        with pytest.raises(ValueError, match=reason):
            again(trials=2, **change)
    assert len(study_of(result).trials) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [("result.json", "mine"), *(("run.json", text) for text in ("", "[1]", "{}", '{"id": 7}'))],
)
def test_a_strangers_files_are_left_alone(name, content, again, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"{name}.* Choose another folder"):
        again(out=tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, content)]


def test_a_strangers_study_is_left_alone(again, tmp_path):
    url = f"sqlite:///{tmp_path}/mine.db"
    optuna.create_study(study_name="s", storage=url, direction="maximize").optimize(lambda t: 1, 1)
    with pytest.raises(ValueError, match="is not a search's"):
        again(storage=url, study="s")


def test_many_classes_and_colour_fit_mysqls_attrs(again, out, study_of):
    pixels = np.random.default_rng(0).integers(0, 256, (1200, 8, 8, 3), np.uint8)
    labels = np.char.add("a class with a long name, number ", (np.arange(1200) % 400).astype(str))
    data, test = (pixels[:800], labels[:800]), (pixels[800:], labels[800:])
    ranges = {"filters": (4, 4), "batch_size": (256, 256)}
    result = again(data=data, test=test, ranges=ranges, epochs=1, final_epochs=1)

    assert len(json.dumps(study_of(result).user_attrs)) < 5000
    assert (out / "result.json").stat().st_size < 400**2
    assert np.sum(result.confusion) == 400
