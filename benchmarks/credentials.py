"""How often does the credential guard raise an alarm on ordinary files, and what does it cost?

python3 dev.py bench credentials FOLDER [tuning]

FOLDER holds unpacked packages and repositories, a folder each. A third of them, by a digest of the name, is for tuning;
the figures are for the rest, unless `tuning` is given. A matched value is never printed.

The manual's figures are from 35 Python packages, 28 JavaScript ones and two repositories, many of them about logins,
databases and clouds, with at most 500 files of each. Every alarm counts as false.
"""

import hashlib
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from measure import AtLeast, machine, verdict

if TYPE_CHECKING:
    from gateway.guards.credentials import find_credentials
else:
    from agentform.gateway.guards.credentials import find_credentials


SUFFIXES = (
    ".py .pyi .js .mjs .cjs .ts .tsx .jsx .go .rs .java .cs .c .h .rb .php .sh .ps1 .sql .html .css .svelte .vue"
    " .md .mdx .rst .txt .json .yaml .yml .toml .ini .cfg .conf .env .properties .xml"
)
MOST_FILES = 500
"""Of one package, so that a few large ones do not decide the rate."""
MILLION = 1_000_000
NEAR_MISSES = (
    *(
        "a",
        "a.",
        "eyJ-",
        "eyJ.",
        "sk-",
        "pat.",
        "key-",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxx ",
        "ghs_1_eyJ",
        "sk.eyJ-",
        "\\",
        "\\n",
    ),
    *(
        "%41",
        "[1;",
        "://a:",
        "://a:b@c",
        "A_KEY=",
        "A_KEY=just-two-or-more-words. ",
        "PASSWORD='",
        "bearer ",
        "bearer aaaaaaaaaaaa ",
        "Q~",
        ":AA",
    ),
    *("authorization:", "x-api-key: ", "secret_access_key=", "hooks.slack.com/", "é", "EAAM-"),
    "-----BEGIN PRIVATE " + "KEY-----",
    "-----BEGIN PRIVATE " + "KEY-----" + "1 " * 500,
)


def digest(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest())


def files(folder: Path, *, tuning: bool) -> Iterator[tuple[Path, str]]:
    for package in sorted(folder.iterdir()):
        if (digest(package.name) % 3 == 0) == tuning:
            paths = [path for path in package.rglob("*") if (path.suffix or path.name) in SUFFIXES.split()]
            paths = [path for path in paths if path.is_file() and not path.is_symlink() and path.stat().st_size]
            for path in sorted(paths, key=lambda path: digest(path.relative_to(folder).as_posix()))[:MOST_FILES]:
                yield path.relative_to(folder), path.read_bytes().decode("utf-8", "replace")


def milliseconds(text: str) -> float:
    started = time.process_time()
    find_credentials(text, ())
    return (time.process_time() - started) * 1000


def main(folder: Path, *, tuning: bool) -> int:
    texts, alarms = dict(files(folder, tuning=tuning)), Counter[str]()
    if not texts:
        sys.exit(f"{folder} holds no packages with source or doc files.")
    alarmed = 0
    for path, text in texts.items():
        if kinds := {finding.kind for finding in find_credentials(text, ())}:
            alarmed += 1
            alarms.update(kinds)
            print(f"{path}: {', '.join(sorted(kinds))}")
    whole = "\n".join(texts.values())
    costs = sorted(milliseconds(whole[start : start + MILLION]) for start in range(0, len(whole), MILLION))
    hostile = {
        unit: [min(milliseconds(unit * (size // len(unit))) for _ in range(2)) for size in (MILLION // 8, MILLION // 2)]
        for unit in NEAR_MISSES
    }
    worst = max(hostile, key=lambda unit: hostile[unit][1])
    print(machine())
    print(
        f"{alarmed} alarms in {len(texts)} files of {len({path.parts[0] for path in texts})} packages: {dict(alarms)}"
    )
    print(f"{len(whole) / MILLION:.0f} million characters; the slowest million took {costs[-1]:.0f} ms")
    print(f"The worst of {len(hostile)} hostile inputs, {worst[:30]!r}: {2 * hostile[worst][1]:.0f} ms a million")
    return verdict(
        {
            "files": (len(texts), AtLeast(1 if tuning else 10_000)),
            "files with an alarm, %": (100 * alarmed / len(texts), 0.1),
            "ms of CPU for a million characters": (sum(costs) * MILLION / len(whole), 40),
            "growth on hostile input (1 is linear)": (max(large / 4 / small for small, large in hostile.values()), 2),
        }
    )


if __name__ == "__main__":
    if not sys.argv[1:] or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), tuning=sys.argv[2:] == ["tuning"]))
