import json
from pathlib import Path
from typing import Annotated

import pytest

from agentform.schema.diagnostics import Refusal
from agentform.schema.stored.format import FORMAT_VERSION, Since, Stored, dump, parse
from agentform.schema.stored.lock import Kept, LockSection, Tombstone


class Inner(Stored):
    old: int = 0
    new: Annotated[str | None, Since(2)] = None


class Outer(Stored):
    rows: dict[str, tuple[Inner, ...]]


@pytest.mark.parametrize(("inner", "version"), [(Inner(old=1), 1), (Inner(new=None), 1), (Inner(new=""), 2)])
def test_a_file_has_the_oldest_version_that_can_hold_it(inner, version):
    model = Outer(rows={"a": (Inner(), inner)})
    assert json.loads(dump(model))["version"] == version
    assert parse(Outer, dump(model), Path("x"), what="x", remedy="") == model


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(Refusal) as refusal:
        parse(Inner, json.dumps({"version": FORMAT_VERSION + 1, "newer": 1}).encode(), Path("x"), what="x", remedy="")
    assert [each.code for each in refusal.value.diagnostics] == ["newer-format"]


def test_where_files_are_kept_is_new_and_is_no_change_but_is_rolled_back():
    before = LockSection(tombstones={"a": Tombstone()})
    after = before.replacing(tracked={"~/.codex/config.toml": Kept(path="codex/config.toml")})
    assert [json.loads(dump(each))["version"] for each in (before, after)] == [1, 2]
    assert list(before.differences(after)) == []
    assert after.reverting(before, after) == before
