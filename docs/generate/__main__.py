"""Writes the generated pages of the manual: `python -m docs.generate [FOLDER]`, or `python3 dev.py docs`.

A page's prose is in `NAME.md.in` here. Each `<<part>>` in it comes from the code.
"""

import re
import sys
from pathlib import Path

from . import agents, commands, limits, manifest

HERE = Path(__file__).parent
PAGES = {
    "agents.md": agents.parts,
    "commands.md": commands.parts,
    "limits.md": limits.parts,
    "manifest-reference.md": manifest.parts,
}


def render(page: str) -> str:
    parts = PAGES[page]()
    text = re.sub(r"<<(\w+)>>", lambda match: parts[match[1]], (HERE / f"{page}.in").read_text(encoding="utf-8"))
    return f"<!-- Generated from docs/generate/{page}.in and the code by `python3 dev.py docs`. -->\n\n{text}"


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else HERE.parent / "reference"
    for page in PAGES:
        (folder / page).write_text(render(page), encoding="utf-8", newline="\n")
