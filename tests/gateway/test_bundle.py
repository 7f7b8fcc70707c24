"""What a bundle holds for runtimes of other versions."""

import json
from pathlib import Path

import pytest

from agentform.gateway.bundle import Bundle, ServerSpec

RELEASED = sorted((Path(__file__).parents[2] / "fixtures/released/0.1.0").rglob("bundle.json"))


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.parent.name)
def test_a_released_bundle_is_written_again_as_it_was(path):
    assert json.loads(Bundle.parse(path.read_bytes()).dump()) == json.loads(path.read_bytes())


@pytest.mark.parametrize(
    "settings",
    [
        {"policies": [{"match": "*", "later": 1}]},
        {"skills": [{"name": "a", "later": 1}]},
        {"servers": [ServerSpec(name="a", oauth={"later": 1})]},
    ],
)
def test_a_key_that_the_first_version_lacks_raises_the_version(settings):
    assert json.loads(Bundle(**settings).dump())["version"] == 2
