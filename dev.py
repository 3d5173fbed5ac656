"""Run the project's demo and checks on any system, with nothing installed but Python.

    python dev.py TASK [arguments for the program that it runs]

Each task first installs what it needs into .venv, at the versions in constraints.txt.
"""

import hashlib
import os
import signal
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = Path(".venv")
CORE = ["analysis", "samplers", "space", "surrogate", "swarm"]  # these need no extra
TEST_TOOLS = ["hypothesis", "pytest", "pytest-timeout", "pytest-xdist", "time-machine"]


def demo(*arguments: str) -> None:
    """Search a CNN on real digits, then print how to open the study."""
    run(install("demo"), "optuna-swarm", "demo", *arguments)
    print(f"\noptuna-swarm and optuna-dashboard are in {ROOT / programs(VENV)}")


def test(*arguments: str) -> None:
    """Run the quick tests."""
    run(install("dev"), "pytest", "-n2", "-m", "not slow", *arguments)


def test_slow(*arguments: str) -> None:
    """Run whole searches, clusters, a browser, the notebooks and the manual's examples."""
    tests = arguments or ("tests", "notebooks")
    run(install("dev,integrations"), "pytest", "-n2", "-m", "slow", "--nbmake", *tests)


def test_oldest(*arguments: str) -> None:
    """Test the core from a wheel, without PyTorch, on the oldest versions that it admits."""
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    floors = [requirement.replace(">=", "==") for requirement in project["dependencies"]]
    oldest, wheel = environment(VENV / "oldest", *floors, *TEST_TOOLS), VENV / "oldest" / "wheel"
    pip_install(oldest, "--no-deps", "--upgrade", f"--target={wheel}", ".")
    tests = arguments or [str(path) for name in CORE if (path := Path("tests", name)).is_dir()]
    run(oldest, "pytest", "-n2", "-m", "not slow", f"-opythonpath={wheel.as_posix()} .", *tests)


def lint() -> None:
    """Run Ruff on all code, and mypy and the import rules on the package."""
    folder = install("dev")
    run(folder, "ruff", "check")
    run(folder, "ruff", "format", "--check")
    run(folder, "mypy")
    run(folder, "lint-imports")


def install(extras: str) -> Path:
    return environment(VENV, "--constraint=constraints.txt", f"--editable=.[{extras}]")


def environment(folder: Path, *requirements: str) -> Path:
    """Create a virtual environment and install into it, unless that is done already."""
    wanted = [Path(name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    stamp = folder / f"{hashlib.sha256(repr([wanted, requirements]).encode()).hexdigest()}.done"
    if not stamp.exists():
        print(f"Installing into {folder}. The first time takes a few minutes.", flush=True)
        if not programs(folder).joinpath("pip.exe" if os.name == "nt" else "pip").exists():
            venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        pip_install(folder, *requirements)
        stamp.touch()
    return folder


def pip_install(folder: Path, *arguments: str) -> None:
    run(folder, "python", "-m", "pip", "install", "--quiet", *arguments)


def programs(folder: Path) -> Path:
    return folder / ("Scripts" if os.name == "nt" else "bin")


def run(folder: Path, program: str, *arguments: str) -> None:
    """Run one of an environment's programs, and leave with its status if it fails."""
    if status := subprocess.call([ROOT / programs(folder) / program, *arguments]):
        sys.exit(status)


if __name__ == "__main__":
    tasks = {f.__name__.replace("_", "-"): f for f in (demo, test, test_slow, test_oldest, lint)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit("\n".join([__doc__, *(f"  {name:12} {f.__doc__}" for name, f in tasks.items())]))
    os.chdir(ROOT)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the program that we wait for
    tasks[sys.argv[1]](*sys.argv[2:])
