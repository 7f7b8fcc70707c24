"""What the commands print and store stays as it was recorded; JSON may only gain keys.

After a change that users are meant to see: `RECORD=1 python3 dev.py test tests/recorded`, and read the diff.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from recorded.histories import HISTORIES
from recorded.tape import Tape, differences

IS_RECORDING = os.environ.get("RECORD") == "1"


@pytest.mark.skipif(sys.platform != "linux", reason="the recordings have Linux's paths")
@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_goes_as_recorded(box, monkeypatch, name):
    # Which programs are installed shows in a plan, so there is only git.
    (programs := box.home.parent / "programs").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    HISTORIES[name](tape := Tape(box))
    recording = Path(__file__).with_name("tapes") / f"{name}.jsonl"
    if IS_RECORDING:
        recording.write_text(tape.dump(), encoding="utf-8")
    recorded = dict(map(json.loads, recording.read_text(encoding="utf-8").splitlines()))
    found = list(differences(recorded, tape.notes, name))
    assert not found, "\n".join(found)
    assert list(tape.notes) == list(recorded)


@pytest.mark.parametrize("now", [{}, {"a": [1, 2]}, {"a": [1, 2, 3, 4]}, {"a": [2, 1, 3]}, {"a": [True, 2, 3]}])
def test_only_a_new_key_is_let_through(now):
    assert list(differences({"a": [1, 2, 3]}, now, ""))
    assert not list(differences(now, now | {"new": 1}, ""))
