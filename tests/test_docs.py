"""The manual's examples run as printed. A page's ```python blocks form one script."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!https?:)([^)#\s]+)[^)]*\)")

# Run after a page's examples, where running without an error would prove too little.
CHECKS = {
    "integrations.md": """
assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
assert study.best_value < 0.1

alone = optuna.create_study(sampler=GWOSampler(seed=0)).ask()
first = trainer.hyperparameter_search(
    trainer.hp_space, backend="optuna", n_trials=1, sampler=GWOSampler(seed=0)
)
assert first.hyperparameters == trainer.hp_space(alone)
assert best.objective < 2.3  # guessing scores log(10)

import math

def tune_for(searcher, numbers):
    asked = []
    for batch in zip(*[iter(map(str, numbers))] * 2):  # two at a time, told in reverse
        configs = {name: searcher.suggest(name) for name in batch}
        for name, config in reversed(configs.items()):
            loss = (math.log10(config["learning_rate"]) + 2) ** 2 + abs(config["layers"] - 3)
            result = {"loss": loss, "training_iteration": 1}
            searcher.on_trial_result(name, result)
            searcher.on_trial_complete(name, None if name in "35" else result, error=name == "5")
            asked.append((loss, config))
    return asked

tune_for(searcher, range(20))
searcher.save("checkpoint")
restored = OptunaSearch()
restored.restore("checkpoint")
later = tune_for(searcher, range(20, 30))
assert later == tune_for(restored, range(20, 30))
assert min(loss for loss, _ in later) < 0.5
"""
}


def script(page):
    """Return a page's code, each line where it stands in the page, for tracebacks to cite."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(script, MANUAL)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path):
    file = tmp_path / f"{page.stem}_examples.py"
    file.write_text(script(page) + CHECKS.get(page.name, ""), encoding="utf-8")

    run = subprocess.run([sys.executable, file], cwd=tmp_path, capture_output=True)

    assert run.returncode == 0, run.stderr.decode(errors="replace")[-3000:]


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files(page):
    links = LOCAL_LINK.findall(BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("notebook", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.name)
def test_notebooks_are_stored_without_outputs(notebook):
    assert not any(cell.get("outputs") for cell in json.loads(notebook.read_bytes())["cells"])
