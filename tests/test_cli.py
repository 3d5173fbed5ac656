import csv
import io
import json
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState
from PIL import Image

from optuna_swarm.cli import main

COMMAND = [sys.executable, "-m", "optuna_swarm"]
QUICK = "--epochs 2 --range filters=4:8 --range batch_size=8:16 --range kernel_size=3:3"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, and return its (exit status or message, output)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("optuna_swarm.cli._tune", lambda: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["optuna-swarm", *shlex.split(line)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def signs(tmp_path):
    """signs/{Train,Test}/{class}/N.png: a bright half, left or right, in noise."""
    rng = np.random.default_rng(0)
    for part, count in {"Train": 20, "Test": 5}.items():
        for side, name in enumerate(["বাম", "=right"]):
            (folder := tmp_path / "signs" / part / name).mkdir(parents=True)
            for number in range(count):
                pixels = rng.integers(0, 140, (10, 10), np.uint8)
                pixels[:, 5 * side : 5 * side + 5] += 100
                Image.fromarray(pixels).save(folder / f"{number}.png")


def load_study(folder):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db")


def test_search_predict_and_report_work_together(run, signs, tmp_path):
    status, printed = run(f"search sign-cnn signs --trials 2 --final-epochs 30 {QUICK}")
    out = tmp_path / "runs/sign-cnn-signs"
    assert status == 0
    assert f"optuna-dashboard sqlite:///{out}/study.db --artifact-dir {out}/artifacts" in printed
    assert printed.endswith(f"{out}/report.html\n")
    assert json.loads((out / "result.json").read_bytes())["test_accuracy"] == 1
    assert (out / "model.safetensors").read_bytes() in [
        file.read_bytes() for file in (out / "artifacts").iterdir()
    ]

    rows = list(csv.DictReader(io.StringIO(run(f"predict {out} signs/Test")[1])))
    assert list(rows[0]) == ["image", "label", "confidence"]
    assert sorted(row["label"] for row in rows) == ["'=right"] * 5 + ["বাম"] * 5
    assert all(row["label"] in row["image"] or "=right" in row["image"] for row in rows)

    assert run(f"report {out} --out shared.html") == (0, "shared.html\n")
    assert "optuna-swarm search sign-cnn signs" in (tmp_path / "shared.html").read_text("utf-8")

    repeat = load_study(out).user_attrs["search"]["command"].removeprefix("optuna-swarm")
    assert run(repeat) == (0, printed)


def test_compare_prints_a_table_and_writes_a_report(run, signs, tmp_path):
    status, printed = run(f"compare sign-cnn signs --sampler gwo --seeds 1 --trials 2 {QUICK}")
    assert status == 0
    assert all(name in printed for name in ("gwo", "tpe", "random"))
    assert len(list(tmp_path.glob("runs/compare-sign-cnn-signs/*.html"))) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search resnet signs", "recipe='resnet' is unknown. Choose from sign-cnn, "),
        ("search sign-cnn nowhere", "nowhere"),
        ("search sign-cnn signs --range filters=8", "is not NAME=LOW:HIGH"),
        ("search sign-cnn signs --range depth=1:2", "no range named 'depth'"),
        ("search sign-cnn signs --folds 99", "Cannot make 99 folds"),
        ("search sign-cnn signs --device cuda:99", "cuda:99"),
        ("search sign-cnn signs --population-size 2", "population_size=2 is too small"),
        ("search sign-cnn signs --test-share 0.5", "10 test images already"),
        ("predict signs signs", "There is no model at signs/model.safetensors"),
        ("export signs study.db", "does not end in .onnx"),
        ("report sqlite:///typo.db", "There is no database at"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(line, message, run, signs, tmp_path):
    ending, _ = run(line)
    assert ending.startswith("Error: ")
    assert message in ending
    assert [path.name for path in tmp_path.iterdir()] == ["signs"]


def test_a_missing_extra_is_named_with_its_install_line(run, signs, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    ending, _ = run("search sign-cnn signs --storage postgresql://ann:s3cret@127.0.0.1:1/db")
    assert ending.endswith("pip install 'optuna-swarm[postgres]'")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("search --help", "--range NAME=LOW:HIGH"),
        ("search sign-cnn .", "pip install 'optuna-swarm[nets]'"),
        ("demo", "pip install 'optuna-swarm[demo]'"),
    ],
)
def test_the_core_install_has_help_and_says_what_a_search_needs(line, expected, tmp_path):
    hidden = ["torch", "lightning", "PIL", "mlxtend", *(["optuna", "numpy"] * ("help" in line))]
    code = f"import sys; sys.modules |= dict.fromkeys({hidden}); import optuna_swarm.__main__"
    ended = subprocess.run(
        [sys.executable, "-c", code, *line.split()], capture_output=True, text=True, cwd=tmp_path
    )
    assert expected in ended.stdout + ended.stderr
    assert "Traceback" not in ended.stderr


def test_load_says_which_extra_it_needs():
    code = "import sys; sys.modules['safetensors'] = None; from optuna_swarm import load"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.stderr.endswith("load needs the nets extra: pip install 'optuna-swarm[nets]'\n")


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_finishes_a_stopped_search(blow, run, signs, tmp_path):
    line = f"search sign-cnn signs --out run --pruner none {QUICK} --epochs 100 --final-epochs 1"
    process = subprocess.Popen(
        [*COMMAND, *shlex.split(line)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    next(news for news in process.stderr if "leads" in news)
    study = load_study(tmp_path / "run")
    while not any(t.intermediate_values for t in study.get_trials(states=[TrialState.RUNNING])):
        time.sleep(0.01)
    process.send_signal(blow)
    assert "Traceback" not in process.communicate()[1]
    kept = study.get_trials(states=[TrialState.COMPLETE])

    assert run(f"{line} --trials {len(kept) + 1}")[0] == 0
    assert study.get_trials(states=[TrialState.COMPLETE])[:-1] == kept
    assert not study.get_trials(states=[TrialState.RUNNING, TrialState.WAITING])


@pytest.mark.slow
def test_the_demo_reads_97_percent_of_unseen_digits(tmp_path):
    subprocess.run([*COMMAND, "demo"], cwd=tmp_path, check=True)
    result = json.loads((tmp_path / "runs/demo/result.json").read_bytes())
    assert result["test_accuracy"] >= 0.97
    assert result["test_images"] >= 990
