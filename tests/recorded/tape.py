"""Notes what commands print and leave behind, without what belongs to one machine, and compares two such notes."""

import json
import re
import sys
from pathlib import Path

from support import ROOT

DIGEST = re.compile(r"(?<![0-9a-zA-Z])[0-9a-f]{8,64}(?![0-9a-zA-Z])")
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00:00| UTC)?")
ASKS_FIRST = ("apply", "rollback", "destroy")


class Tape:
    def __init__(self, box):
        self.box, self.notes = box, {}

    def run(self, line):
        """As text and as JSON. Without --yes, a command that asks first prints its plan and stops."""
        words = line.split()
        said = self.box.run(*(word for word in words if word != "--write"), code=None)
        self._note(line, {"code": said.code, "out": said.out.splitlines(), "err": said.err.splitlines()})
        done = self.box.run(*words, "--json", *["--yes"] * (words[0] in ASKS_FIRST), code=None)
        self._note(f"{line} --json", {"code": done.code, "out": done.json})

    def apply(self, *options):
        self.box.apply(*options)
        self.stored()

    def stored(self):
        """The lock, the state, and which files there are."""
        box = self.box
        for path in [*box.folder.glob("agentform.lock"), *box.home.glob(".local/state/agentform/*/*/state.json")]:
            self._note(path.name, json.loads(path.read_bytes()))
        there = box.snapshot().items()
        names = [f"{path} -> {held}" if isinstance(held, str) else path for path, held in there if held is not None]
        self._note("files", sorted(names))

    def show(self, *paths):
        for path in paths:
            self._note(path, self.box.read(path).splitlines())

    def _note(self, title, value):
        text = json.dumps(value, ensure_ascii=False)
        places = {
            sys.executable: "python",
            Path(sys.executable).parent: "bin",
            self.box.home.parent: "box",
            ROOT: "src",
        }
        for place, name in places.items():
            text = text.replace(str(place), f"<{name}>")
        text = re.sub(r"(?<=archive/)\d{4}-\d\d-\d\d", "<day>", text)
        # Most digests cover a path. Those of a lock are the same on every machine, and stay.
        if title != "agentform.lock":
            text = DIGEST.sub("<digest>", text)
        self.notes[f"{len(self.notes) + 1}. {title}"] = json.loads(TIME.sub("<time>", text))

    def dump(self):
        lines = (json.dumps(note, ensure_ascii=False, separators=(",", ":")) for note in self.notes.items())
        return "".join(f"{line}\n" for line in lines)


def differences(recorded, now, place):
    """Only a new key of a JSON object is no difference."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key, value in recorded.items():
            yield from differences(value, now[key], f"{place}/{key}") if key in now else [f"{place}/{key} is gone"]
    elif isinstance(recorded, list) and isinstance(now, list):
        if len(recorded) == len(now):
            for index, pair in enumerate(zip(recorded, now, strict=True)):
                yield from differences(*pair, f"{place}/{index}")
        else:
            lost, new = (
                [each for each in one if each not in other] for one, other in ((recorded, now), (now, recorded))
            )
            yield f"{place} had {len(recorded)} items and has {len(now)}\n   lost: {lost}\n    new: {new}"
    elif (type(recorded), recorded) != (type(now), now):
        yield f"{place}\n    was: {recorded!r}\n    now: {now!r}"
