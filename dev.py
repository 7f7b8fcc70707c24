#!/usr/bin/env python3
"""Work on agentform from a fresh clone: sets up .venv on first use, and needs only Python 3.11+ and git.

python3 dev.py demo            run `agentform demo`
python3 dev.py test [ARGS]     run the tests; ARGS go to pytest (slow lanes: `-m agents`, `more_agents`, `windows`)
python3 dev.py lint            run ruff and pyright
python3 dev.py docs            regenerate the generated pages of docs/
python3 dev.py bench NAME      run benchmarks/NAME.py
python3 dev.py fuzz TARGET     fuzz a splicer or the frame reader with atheris
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*arguments: str) -> None:
    if code := subprocess.run([str(PYTHON), *arguments], cwd=ROOT, check=False).returncode:
        sys.exit(code)


def set_up(extra: str = "") -> None:
    """Install once for each state of the files that say what to install."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / f".installed-{extra}-{hashlib.sha256(recipe + bytes(ROOT)).hexdigest()[:16]}"
    if stamp.exists():
        return
    print("Setting up .venv ...", file=sys.stderr, flush=True)
    if not PYTHON.exists() or not any(PYTHON.parent.glob("pip*")):
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except (subprocess.CalledProcessError, SystemExit):
            sys.exit("This Python cannot make a virtual environment. On Debian and Ubuntu, install python3-venv.")
    project = f".[{extra}]" if extra else "."
    run("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-c", "constraints.txt", "-e", project)
    stamp.touch()


def main(arguments: list[str]) -> None:
    command, rest = "".join(arguments[:1]), arguments[1:]
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("agentform needs Python 3.11 or later.")
    if command == "demo":
        set_up()
        run("-m", "agentform.cli", "demo", *rest)
    elif command == "test":
        set_up("test")
        run("-m", "pytest", "-n", "auto", *rest)
    elif command == "lint":
        set_up("test,lint")
        run("-m", "ruff", "check", ".")
        run("-m", "ruff", "format", "--check", ".")
        run("-m", "pyright")
    elif command == "docs":
        set_up()
        run("-m", "docs.generate", *rest)
    elif command == "bench" and rest:
        set_up("test")
        run(f"benchmarks/{rest[0]}.py", *rest[1:])
    elif command == "fuzz":
        set_up("test,fuzz")
        run("tests/fuzz/__main__.py", *rest)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
