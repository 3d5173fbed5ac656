"""Rows of results that outlive an interrupted benchmark, and their Markdown table."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def remembered(path: Path, measure: Callable[[], Any]) -> Any:
    """Return what `measure` gave when it was stored at `path`, measuring only the first time."""
    if not path.exists():
        content = json.dumps(measure())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return json.loads(path.read_text())


def markdown(rows: Sequence[dict[str, Any]]) -> str:
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, ["---"] * len(header), *([row.get(key, "") for key in header] for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def real_data(name: str) -> Path:
    if "OPTUNA_SWARM_SHARED" not in os.environ:
        sys.exit("Set OPTUNA_SWARM_SHARED to the folder that holds data/.")
    return Path(os.environ["OPTUNA_SWARM_SHARED"], "data", name)
