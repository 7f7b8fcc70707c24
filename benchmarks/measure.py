"""What every benchmark shares: a scratch home, the cost of a command in it, and the verdict. POSIX only."""

import fcntl
import json
import os
import platform
import shutil
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
AGENTFORM = str(Path(sys.executable).with_name("agentform"))
FLOOR_COMMAND = (sys.executable, str(Path(__file__).with_name("floor.py")))
MEGABYTE = 1_000_000

Budgets = dict[str, tuple[float, float]]
"""Each figure with its limit, which is an upper one unless it is an `AtLeast`."""

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1

# A child's peak memory starts from its parent's, so a bare interpreter starts the command and reports on it.
_METER = """
import json, resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)]))
sys.exit(code)
"""


class AtLeast(float):
    """A lower limit."""


class Aim(float):
    """An upper limit that is shown, and fails no run."""


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    """User and system time, which a busy machine disturbs far less than wall time."""
    peak_megabytes: float


@dataclass(frozen=True)
class Home:
    path: Path

    def write(self, name: str, text: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")

    def environment(self, **settings: str) -> dict[str, str]:
        return {"HOME": str(self.path), "PATH": os.defpath, "LANG": "C.UTF-8", **settings}

    def run(self, *arguments: str) -> Cost:
        """Run the installed `agentform`."""
        return self.cost([AGENTFORM, *arguments], {})

    def cost(self, command: Sequence[str], settings: Mapping[str, str]) -> Cost:
        """Run a command in a clean environment. A failure ends the benchmark."""
        done = subprocess.run(
            [sys.executable, "-S", "-c", _METER, *command],
            cwd=self.path,
            env=self.environment(**settings),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{' '.join(command)} exited with {done.returncode}\n{done.stderr}")
        seconds, peak = json.loads(done.stdout)
        return Cost(seconds, peak / MEGABYTE)


@contextmanager
def scratch_home() -> Generator[Home]:
    with tempfile.TemporaryDirectory(prefix="agentform-bench-") as folder:
        yield Home(Path(folder).resolve())


def typical(costs: Sequence[Cost]) -> Cost:
    """The median time, and the highest peak."""
    return Cost(statistics.median(cost.cpu_seconds for cost in costs), max(cost.peak_megabytes for cost in costs))


def machine() -> str:
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs, Python {platform.python_version()}"


def go_offline(flag: str) -> None:
    """Start again with the flag, in a network namespace with only loopback, where the system allows one."""
    if flag in sys.argv:
        with socket.socket() as handle:  # In a new namespace the interface starts down.
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        return
    unshare = [shutil.which("unshare") or "", "--map-root-user", "--net"]
    if unshare[0] and subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode == 0:
        os.execv(unshare[0], [*unshare, sys.executable, *sys.argv, flag])


def print_table(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[float | None]]) -> None:
    width = max(map(len, [title, *rows]))
    print(f"{title:<{width}}" + "".join(f"{name:>12}" for name in columns))
    for label, values in rows.items():
        print(f"{label:<{width}}" + "".join(f"{_rounded(value):>12}" for value in values))
    print(flush=True)


def _rounded(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.2f}"


def verdict(budgets: Mapping[str, tuple[float, float]]) -> int:
    """Print each figure beside its limit, and return the exit code."""
    marks: list[str] = []
    for name, (figure, limit) in budgets.items():
        met, bound = (figure >= limit, "at least") if isinstance(limit, AtLeast) else (figure <= limit, "at most")
        marks.append("ok" if met else "aim" if isinstance(limit, Aim) else "MISSED")
        print(f"{marks[-1]:<8}{name}: {figure:.2f}, {bound} {limit:g}")
    return int("MISSED" in marks)
