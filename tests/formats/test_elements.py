import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentform.schema.values import ABSENT, element, element_of, is_element, lookup, same
from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Prune, Put, Remove
from agentform.targets.formats.syntax import FormatError

QUICK = settings(max_examples=15, derandomize=True, database=None, deadline=None)
PATH = ("a", "list")
WORDS = st.text("ab1 ,:#/*'\"\\[]{}-\né", max_size=5)
SCALARS = st.booleans() | st.integers(-9, 9) | st.just(1.5) | WORDS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner), max_leaves=4)
TABLES = st.dictionaries(WORDS, VALUES, max_size=2)

LISTS = [
    ("json", '{"a":{"list":[1,{"x":[2,"],"]},null]}}'),
    ("jsonc", '{"a": {"list": [ ]}}'),
    ("jsonc", '{"a": {"list": [ /*c1*/ 1 /*c2*/ , "//" ]}}'),
    ("jsonc", '{\n\t"a": {"list": [ // c1\n\t\t{"x": 1}, // c2\n\t\t// c3\n\t\t[1, 2] // c4\n\t]}\n}\n'),
    ("jsonc", '{"a": {"list": [\n  -1e3,\n  true, // c1\n]}}\n'),
    ("toml", "[a]\nlist = [ # c1\n  { x = '#' }, # c2\n  '''it's,\n''',\n  \"\"\"a\"]\"\"\", 7,\n] # c3\nb = 1\n"),
    ("toml", "a = { list = [] } # c1"),
    (
        "toml",
        "# c1\n[[a.list]]\nx = 1\n[other]\ny = 1\n[a.list.sub]\nz = 1\n\n# c2\n[[a.list]]\nx = 2\n\n# c3\n[end]\n",
    ),
    ("toml", "[[a.list]]\nx = 1\n\n[[a.list]]\nx = 2\n[[a.list.inner]]\ny = 1"),
    ("yaml", "a:\n  list: # c1\n  - x # c2\n  # c3\n  - k: 1\n    l: [2]\n  -\n  - - 1\n  # c4\n  b: 1\n"),
    ("yaml", "a:\n    list:\n        - |\n          text\n        - last"),
    ("yaml", "a:\n  list: [it's a 'b, http://x#y, {\"k\":\"a,b\"}, 'c'', d', !!str \"e,\"] # c1\n"),
    ("yaml", "a: {list: [ # c1\n  x, # c2\n  k: v # c3\n  ]}\n"),
    ("yaml", "a:\n  list: []\n"),
]
each_list = pytest.mark.parametrize(("format", "text"), LISTS)


def put(*values):
    return [Put((*PATH, element(value)), True) for value in values]


def remove(*values):
    return [Remove((*PATH, element(value))) for value in values]


def comments(text):
    return [f"c{number}" for number in range(1, 5) if f"c{number}" in text]


@QUICK
@given(VALUES | st.none(), VALUES | st.none())
def test_values_share_a_key_only_if_they_are_equal(left, right):
    assert (element(left) == element(right)) == same(left, right)
    assert is_element((element(left),))
    assert same(element_of((element(left),)), left)


def test_keys_go_by_meaning_and_a_strings_is_the_one_that_was_released():
    assert element("Bash(ls)") == "\0element\0Bash(ls)"
    assert element({"a": 1.0, "b": 2}) == element({"b": 2, "a": 1})
    assert len({element(each) for each in (1, True, "1", "true", None, "null", "\0json\0null")}) == 7
    assert lookup({"list": [1]}, ("list", element(True))) is ABSENT


@each_list
@QUICK
@given(data=st.data())
def test_new_elements_are_appended_and_removing_them_gives_back_the_bytes(format, text, data):
    original = Document.parse(text.replace("\n", data.draw(st.sampled_from(["\n", "\r\n"]))).encode(), format)
    old = lookup(original.value, PATH)
    drawn = data.draw(st.lists(TABLES if "[[a." in text else VALUES, min_size=1, max_size=3, unique_by=element))
    new = [value for value in drawn if element(value) not in map(element, old)]
    document = original.edit(put(*drawn))
    assert same(lookup(document.value, PATH), old + new)
    for value in data.draw(st.permutations(new)):
        document = document.edit(remove(value))
    assert document.text == original.text


@each_list
@QUICK
@given(data=st.data())
def test_removing_elements_keeps_the_others_and_the_comments(format, text, data):
    original = Document.parse(text.encode(), format)
    old = lookup(original.value, PATH)
    goes = [data.draw(st.booleans()) for _ in old]
    new = [{"new": [1]}] * data.draw(st.booleans())
    document = original.edit(remove(*(item for item, gone in zip(old, goes, strict=True) if gone)) + put(*new))
    now = lookup(document.value, PATH)
    assert same([] if now is ABSENT else now, [item for item, gone in zip(old, goes, strict=True) if not gone] + new)
    assert comments(document.text) == comments(text)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("json", '{"a": {"b": 1}}'),
        ("json", '{"a": {"list": null}}'),
        ("toml", "[a]\nb = 1\n"),
        ("yaml", "a:\n  b: 1\n"),
        ("yaml", "a:\n  list:\n  b: 1\n"),
    ],
)
def test_a_list_that_we_made_goes_again(format, text):
    original = Document.parse(text.encode(), format)
    document = original.edit(put({"x": [1]}))
    assert lookup(document.value, PATH) == [{"x": [1]}]
    assert document.edit([*remove({"x": [1]}), Prune(PATH, original.spelling(PATH))]).text == text


def test_a_new_object_is_indented_like_its_neighbours():
    hook = {"matcher": "Bash", "hooks": [{"command": "x"}]}
    document = Document.parse(json.dumps({"a": {"list": [{"x": 1}]}}, indent=4).encode(), "json")
    assert document.edit(put(hook)).text == json.dumps({"a": {"list": [{"x": 1}, hook]}}, indent=4)


@pytest.mark.parametrize(
    ("format", "text", "edits", "cause"),
    [
        ("json", '{"a": {"list": 0}}', put(1), "is not a list"),
        ("json", '{"a": {"list": [], "list": []}}', put(1), "more than once"),
        ("toml", "[[a.list]]\n", put(1), "can hold nothing else"),
        ("toml", "a.list = []\n", put(None), "no null"),
        ("yaml", "a:\n  list: &l [1]\nb: *l\n", put(2), "an alias elsewhere"),
        ("yaml", "a:\n  list:\n  - &x 1\n  - 2\nb: *x\n", remove(1), "more than was intended"),
    ],
)
def test_an_edit_that_cannot_be_made_in_place_is_refused(format, text, edits, cause):
    with pytest.raises(FormatError, match=cause):
        Document.parse(text.encode(), format).edit(edits)
