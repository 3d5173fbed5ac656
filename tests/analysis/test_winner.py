import csv
import json
import shutil

import optuna
from optuna.artifacts import get_all_artifact_meta
from optuna.storages import InMemoryStorage

from optuna_swarm.analysis import plots
from optuna_swarm.analysis.winner import attach_winner, read_answers


def artifacts(study, folder):
    return {meta.filename: folder / meta.artifact_id for meta in get_all_artifact_meta(study)}


def test_a_new_winner_replaces_the_old_ones_artifacts(make_search, tmp_path):
    study, model = make_search(), tmp_path / "model.safetensors"
    for weights in ("old", "new"):
        model.write_text(weights)
        attach_winner(study, tmp_path, [model])

    files = artifacts(study, tmp_path)
    assert (len(get_all_artifact_meta(study)), files[model.name].read_text()) == (3, "new")
    rows = list(csv.reader(files["confusion.csv"].read_text("utf-8-sig").splitlines()))
    assert rows[1] == ["ক", "40", "0", "0", "0", "0", "7"]
    assert rows[0][5] == rows[5][0] == "'=1+1"
    assert study.user_attrs["Test accuracy"].startswith("96.77% of 248 test images")


def test_an_artifact_deleted_in_the_dashboard_is_missed_and_then_restored(
    make_search, answers, tmp_path
):
    study = make_search(storage := InMemoryStorage())
    file = artifacts(study, tmp_path)["answers.json"]
    file.unlink()
    storage.set_study_system_attr(0, f"artifacts:{file.name}", "null")  # As the dashboard does.
    assert "answers.json is missing" in plots.plot_confusion(study).layout.annotations[0].text

    attach_winner(study, tmp_path, answers=answers)

    assert read_answers(study)["counts"] == answers["counts"]


def test_a_run_folder_can_be_moved(make_search, answers, tmp_path):
    study = make_search()
    (before := tmp_path / "before").mkdir()
    stored = optuna.create_study(storage=f"sqlite:///{before}/study.db")
    for key in ("search", "result"):
        stored.set_user_attr(key, study.user_attrs[key])
    attach_winner(stored, before / "artifacts", answers=answers)
    shutil.copytree(before, tmp_path / "after")
    shutil.rmtree(before / "artifacts")

    moved = optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/after/study.db")

    assert read_answers(moved)["classes"] == answers["classes"]


def test_what_is_stored_grows_with_the_classes_and_not_their_square(make_search, tmp_path):
    counts = [[i, i, 3] for i in range(2000)]
    answers = {"classes": [f"c{i}" for i in range(2000)], "counts": counts, "misread": []}

    attach_winner(study := make_search(), tmp_path, answers=answers)

    assert sum(file.stat().st_size for file in artifacts(study, tmp_path).values()) < 50 * 2000
    assert len(json.dumps(study.user_attrs)) < 2000
