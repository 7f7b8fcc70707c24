"""YAML documents, before and after each kind of edit."""

import pytest
from ruamel.yaml import YAML

from agentform.schema.values import is_map, lookup
from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Prune, Put, Remove
from agentform.targets.formats.syntax import FormatError
from agentform.targets.formats.yaml import layout as yaml_layout
from support import SHARED_DATA, needs_shared_data

NEW = ("extensions", "new")
ENTRY = {"cmd": "npx", "args": ["-y"]}
BLOCK = "  new:\n    cmd: npx\n    args:\n      - -y\n"
FLOW = "new: {cmd: npx, args: [-y]}"


def parse(text):
    return Document.parse(text.encode(), "yaml")


def undo(original, document, path):
    parents = [path[:depth] for depth in range(len(path))]
    prunes = [Prune(parent, original.spelling(parent)) for parent in parents if not is_filled_map(original, parent)]
    return document.edit([Remove(path), *prunes])


def is_filled_map(document, path):
    value = lookup(document.value, path)
    return is_map(value) and bool(value)


ADDITIONS = {
    "empty file": ("", "extensions:\n" + BLOCK),
    "only a comment": ("# note", "# note\nextensions:\n" + BLOCK.rstrip()),
    "only markers": ("---\n# note\n...\n", "---\n# note\nextensions:\n" + BLOCK + "...\n"),
    "markers": ("---\na: 1\n...\n# after\n", "---\na: 1\nextensions:\n" + BLOCK + "...\n# after\n"),
    "BOM and CRLF": ("\ufeffa: 1\r\n", "\ufeffa: 1\r\nextensions:\r\n" + BLOCK.replace("\n", "\r\n")),
    "untouched spellings": (
        'a: 1.10\nb: "\\u00e9 é 😀"\nc: !!js x => y\nextensions:\n',
        'a: 1.10\nb: "\\u00e9 é 😀"\nc: !!js x => y\nextensions:\n' + BLOCK,
    ),
    "commented-out children": (
        "extensions:  # none\n  # old:\n  #   cmd: x\nb: 1\n",
        "extensions:  # none\n" + BLOCK + "  # old:\n  #   cmd: x\nb: 1\n",
    ),
    "null": ("extensions: null # none\n", "extensions: # none\n" + BLOCK),
    "tilde": ("extensions:   ~\nb: 1", "extensions:\n" + BLOCK + "b: 1"),
    "null on the next line": ("extensions: # none\n  ~\n", "extensions: # none\n  {" + FLOW + "}\n"),
    "line separator in quotes": ("a: ['x\u2028y']\nextensions:\n", "a: ['x\u2028y']\nextensions:\n" + BLOCK),
    "quoted key": ("'extensions':\n  a: 1\n", "'extensions':\n  a: 1\n" + BLOCK),
    "wide indent, indentless lists": (
        "extensions:\n    a:\n        args:\n        - x\n        # - y\n\n# next\nb: 1\n",
        "extensions:\n    a:\n        args:\n        - x\n        # - y\n"
        "    new:\n        cmd: npx\n        args:\n        - -y\n\n# next\nb: 1\n",
    ),
    "kept blank lines": ("extensions:\n  a: |+\n    x\n\nb: 1\n", "extensions:\n  a: |+\n    x\n\n" + BLOCK + "b: 1\n"),
    "block scalar with no final newline": (
        "extensions:\n  a: 1\n  # about b\n  b: |\n    x",
        "extensions:\n  a: 1\n" + BLOCK + "  # about b\n  b: |\n    x",
    ),
    "aliases elsewhere": (
        "a: &a {x: 1}\nextensions:\n  <<: *a\n  b: *a # same\n",
        "a: &a {x: 1}\nextensions:\n  <<: *a\n  b: *a # same\n" + BLOCK,
    ),
    "explicit key": ("extensions:\n  ? a\n  : b: 1\n", "extensions:\n  ? a\n  : b: 1\n" + BLOCK),
    "empty flow map": ("extensions: {} # none\n", "extensions: {" + FLOW + "} # none\n"),
    "flow root": ("{}", "{extensions: {" + FLOW + "}}"),
    "flow map": ("extensions: { a: 1 }\n", "extensions: { a: 1, " + FLOW + " }\n"),
    "flow map of comments": ("extensions: {\n  # none\n  }\n", "extensions: {\n  # none\n    " + FLOW + "\n  }\n"),
    "flow map in lines": ("extensions: {\n  a: 1 # one\n }\n", "extensions: {\n  a: 1, # one\n  " + FLOW + "\n }\n"),
    "trailing comma": ("extensions: {\n  a: 1,\n }\n", "extensions: {\n  a: 1,\n  " + FLOW + ",\n }\n"),
    "flow key with no value": ("extensions: {a}\n", "extensions: {" + FLOW + ", a}\n"),
}


@pytest.mark.parametrize(("before", "after"), ADDITIONS.values(), ids=ADDITIONS)
def test_adding_an_entry_and_removing_it_again(before, after):
    original = parse(before)
    document = original.edit([Put(NEW, ENTRY)])
    assert document.encode().decode() == after
    assert undo(original, document, NEW).encode().decode() == before


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("a:   'x'  # why\nb: 1\n", "y z", "a:   y z  # why\nb: 1\n"),
        ("a: 1 # why\n", {"b": [1]}, "a: # why\n  b:\n    - 1\n"),
        ("a: # why\n  # inner\n  b: 1 # inner\n# next\nc: 1", 2, "a: 2 # why\n# next\nc: 1"),
        ("a: |+ # why\n  x\n\nb: 1\n", 2, "a: 2 # why\nb: 1\n"),
        ("a: >\n  x", 2, "a: 2"),
        ("a: [x,\n  y] # why\n", ["z", "w"], "a: [z, w] # why\n"),
        ("a:\n- x\nb: 1\n", [{"c": 1, "d": [[2]]}], "a:\n- c: 1\n  d:\n  - - 2\nb: 1\n"),
        ("b: &b 1\na: *b\n", 2, "b: &b 1\na: 2\n"),
        ("a:\n  b: &b 1\n  c: [*b]\n", 2, "a: 2\n"),
        ("{a: 1, b: 2}", "x,y", '{a: "x,y", b: 2}'),
    ],
)
def test_overwriting_and_restoring(before, value, after):
    original = parse(before)
    document = original.edit([Put(("a",), value)])
    assert document.text == after
    assert document.edit([Put(("a",), original.value["a"], original.spelling(("a",)))]).text == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("m:\n  a: 1 # a\n  # above\n  x: 2 # x\n  # b\n  b: 3\n", "m:\n  a: 1 # a\n  # above\n  # b\n  b: 3\n"),
        ("m: # why\n  x:\n    - 1\n", "m: {} # why\n"),
        ("m: &m\n  x: 1", "m: &m {}"),
        ("m: {x: 1, b: 2}\n", "m: {b: 2}\n"),
        ("m: {\n  a: 1, # a\n  x: 2\n }\n", "m: {\n  a: 1 # a\n }\n"),
        ("m:\n  a: |+\n    t\n  x: 1\n\nb: 1\n", "m:\n  a: |+\n    t\nb: 1\n"),
        ("m:\n  a: |\n    t\n  x:\n    y: 1\n    # z\n", "m:\n  a: |\n    t\n  # z\n"),
        ("m:\n  a: |\n    t\n  x: 1", "m:\n  a: |\n    t\n"),
    ],
)
def test_removing(before, after):
    assert parse(before).edit([Remove(("m", "x"))]).text == after


@pytest.mark.parametrize("text", ["a: 1 # why\n", "a: 1 # why\n...\n", "---\na: |\n  x\n...\n"])
def test_the_only_member_of_the_root_comes_back_as_it_was(text):
    original = parse(text)
    emptied = original.edit([Remove(("a",))])
    assert emptied.edit([Put(("a",), original.value["a"], original.spelling(("a",)))]).text == text


def test_a_restored_scalar_that_keeps_blank_lines_goes_below_them():
    original = parse("a: |+ # why\n  x\nb: 1\n\n")
    document = original.edit([Remove(("a",))]).edit([Put(("a",), "x\n", original.spelling(("a",)))])
    assert document.text == "b: 1\n\na: |+ # why\n  x\n"


def test_a_removed_value_comes_back_with_its_comments():
    original = parse("m: # why\n  x: # mine\n    # inner\n    a: 'b' # last\n")
    path = ("m", "x")
    restore = [Put(path, {"a": "b"}, original.spelling(path))]
    assert original.edit([Remove(path)]).edit(restore).text == original.text
    moved = parse("m:\r\n    y: 1\r\n").edit(restore)
    assert moved.text == "m:\r\n    y: 1\r\n    x: # mine\r\n      # inner\r\n      a: 'b' # last\r\n"


@pytest.mark.parametrize("spelling", ["", "nonsense", parse("a: 'other'").spelling(("a",))])
def test_a_spelling_that_does_not_read_as_the_value_is_ignored(spelling):
    assert parse("a: 1\n").edit([Put(("a",), "x", spelling)]).text == "a: x\n"


@pytest.mark.parametrize("text", ["m: {} # mine\n", "m: {}\n  # mine\n", "m: { # mine\n }\n"])
def test_a_map_that_gained_a_comment_is_not_pruned(text):
    assert parse(text).edit([Prune(("m",))]).text == text


@pytest.mark.parametrize("version", [(1, 1), (1, 2)])
@pytest.mark.parametrize("before", ["", "{}"])
def test_text_reads_back_the_same_in_both_versions(version, before):
    texts = [
        *("no", "On", "y", "~", "null", "", "1.10", "010", "0o7", "0x1F", "0b1", "1_000", "1e3", ".5", "+1", ".inf"),
        *("12:30:45", "2024-01-01", "2024-01-01T10:00:00Z", "<<", "=", "C:\\Users\\u\\s.js", '"it\'s"', "a\nb\n"),
        *("${X}", "#", "a #b", "a: b", "a:", " a", "a ", "- a", "? a", "@a", "*a", "&a", "!a", "%a", "---", "..."),
        *("\x00\x1b\x7f\t\r", "\x85", "\u2028", "\ufeff", "\U000e0001", "é😀", "a,b", "[a]"),
    ]
    value = {**{text: text for text in texts}, "numbers": [1e20, 1e-7, -0.5, float("inf"), 7, True, None]}
    reader = YAML(typ="safe", pure=True)
    reader.version = version
    assert reader.load(parse(before).edit([Put(("m",), value)]).text) == {"m": value}


@pytest.mark.parametrize("text", ["--port", "C:\\Users\\u\\s.js", "${X}", "https://example.com/a#b", "60s", "é 😀"])
def test_safe_text_is_plain(text):
    assert parse("").edit([Put(("a",), text)]).text == f"a: {text}\n"


SHARED = "base: &base\n  k: SECRET\nalias: *base\nmerged:\n  <<: *base\nover:\n  <<: *base\n  k: 2\ntext: SECRET\n"


@pytest.mark.parametrize(
    ("text", "edit", "line", "cause"),
    [
        (SHARED, Put(("alias", "k"), 1), 3, "alias"),
        (SHARED, Remove(("alias", "k")), 3, "alias"),
        (SHARED, Put(("base", "new"), 1), 1, "anchor"),
        (SHARED, Put(("base",), 1), 1, "anchor"),
        (SHARED, Remove(("base",)), 1, "anchor"),
        (SHARED, Put(("merged", "k"), 1), 5, "merge"),
        (SHARED, Remove(("merged", "k")), 5, "merge"),
        (SHARED, Remove(("over", "k")), 8, "merge"),
        (SHARED, Put(("text", "k"), 1), 9, "not a map"),
        ("a: [&x SECRET]\nb: [*x]\n", Remove(("a",)), 1, "anchor"),
        ("? a\n: SECRET\n", Put(("a",), 1), 1, "`?`"),
        ("a: SECRET\r# note\n", Remove(("a",)), 1, "neither LF nor CRLF"),
    ],
)
def test_unsafe_edits_are_refused_with_their_place(text, edit, line, cause):
    with pytest.raises(FormatError) as refusal:
        parse(text).edit([edit])
    assert refusal.value.line == line
    assert cause in refusal.value.cause
    assert "SECRET" not in refusal.value.cause + refusal.value.remedy


@pytest.mark.parametrize(
    "text",
    ["a: {b: SECRET", "a: 'SECRET", "a: SECRET\na: 2\n", "a: 1\n---\nb: SECRET\n", "- SECRET\n", "SECRET", "null\n"],
)
def test_unreadable_documents_are_refused_with_their_place(text):
    with pytest.raises(FormatError) as refusal:
        parse(text)
    assert refusal.value.line
    assert "SECRET" not in refusal.value.cause + refusal.value.remedy


def test_positions():
    document = parse("a: &a {😀: 1, b: 2}\nc: *a\n")
    assert [document.position(path) for path in [("a", "b"), ("c",), ("c", "b"), ("d",)]] == [
        (1, 14),
        (2, 1),
        (1, 14),
        None,
    ]


def test_a_batch_is_parsed_once_whatever_its_size(monkeypatch):
    document, parsed, compose = parse("m:\n"), [], yaml_layout.compose
    monkeypatch.setattr(yaml_layout, "compose", lambda text: parsed.append(text) or compose(text))
    document = document.edit([Put(("m", f"k{number}"), number) for number in range(2000)])
    assert document.edit([Remove(("m", key)) for key in document.value["m"]]).text == "m: {}\n"
    assert len(parsed) == 2


@needs_shared_data
@pytest.mark.parametrize("name", ["02.yaml", "03.yaml", "05.yaml"])
def test_real_goose_configs(name):
    data = (SHARED_DATA / "configs" / "goose" / name).read_bytes()
    original = Document.parse(data, "yaml")
    assert undo(original, original.edit([Put(NEW, ENTRY)]), NEW).encode() == data
    for key, entry in original.value.get("extensions", {}).items():
        path, variable = ("extensions", key), ("extensions", key, "envs", "KEY")
        assert undo(original, original.edit([Put(variable, "no")]), variable).encode() == data
        assert original.edit([Put(path, ENTRY)]).edit([Put(path, entry, original.spelling(path))]).encode() == data


@needs_shared_data
def test_a_real_goose_config_with_a_duplicate_key_is_refused():
    with pytest.raises(FormatError) as refusal:
        Document.parse((SHARED_DATA / "configs" / "goose" / "04.yaml").read_bytes(), "yaml")
    assert refusal.value.line
