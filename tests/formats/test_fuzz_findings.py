"""Inputs on which the fuzzers found a fault."""

import random

import pytest
from fuzz.frames import Frames

from agentform.schema.values import element, lookup
from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Prune, Put, Remove


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("jsonc", '{"l": [\n  "x" // spaces follow  \n]}'),
        ("jsonc", '{"l": [// c\n"x"]}'),
        ("jsonc", '{"l": [\n  "x" //\xa0\n]}'),
        ("jsonc", '{"l": [\n  "x" /* about x */\n]}'),
        ("jsonc", '{"l": [\n  "x", /* one */ // two\n]}'),
        ("jsonc", '{"l": [\n  "x" /* about x */]}'),
        ("toml", 'l = [\n# c\n"x"]\n'),
    ],
)
def test_an_element_comes_and_goes_without_a_trace(format, text):
    path = ("l", element("new"))
    added = Document.parse(text.encode(), format).edit([Put(path, True)])
    assert added.value["l"] == ["x", "new"]
    assert added.edit([Remove(path)]).text == text


@pytest.mark.parametrize(
    "table", ["{ # c\n}", "{\n}", '{\n  A = "\\e\\x41", # c\n  B = 07:32,\n}', "{ A = 1\n, B = 2 }"]
)
def test_toml_1_1_is_edited_like_any_other(table):
    original = Document.parse(f"env = {table}\n".encode(), "toml")
    added = original.edit([Put(("env", "NEW"), "x")])
    assert lookup(added.value, ("env", "NEW")) == "x"
    removed = added.edit([Remove(("env", "NEW"))])
    assert removed.edit([Prune(("env",), original.spelling(("env",)))]).text == original.text


def test_a_yaml_key_without_a_value_does_not_take_an_outer_colon():
    text = "a:\n  ? b\n: c\n"
    assert Document.parse(text.encode(), "yaml").edit([Put(("d",), 1)]).text == text + "d: 1\n"


def test_a_no_break_space_is_text_in_a_yaml_list():
    added = Document.parse("l: [\xa0]\n".encode(), "yaml").edit([Put(("l", element("new")), True)])
    assert added.value["l"] == ["\xa0", "new"]


def test_the_fuzzer_of_frames_still_fits_the_reader():
    assert sum(Frames().check(Frames().seed(random.Random(number))) for number in range(20)) > 0
