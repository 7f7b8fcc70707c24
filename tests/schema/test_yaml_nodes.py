import math
import random

import pytest

from agentform.schema.loading.yaml_nodes import MAX_DEPTH, YamlError, compose, compose_quickly, to_value
from support.yaml_documents import outline

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))
TEXT_BOMB = f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]"
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500))


@pytest.mark.parametrize(
    ("text", "cause", "place"),
    [
        ("a: hunter2\na: hunter2", "duplicate key `a`, first on line 1", (2, 1)),
        ("1: x\n'1': y", "duplicate key", (2, 1)),
        ("a: {P=hunter2, P=hunter2}", "duplicate key", (1, 16)),
        ("a:\n\tb: hunter2", "tab", (2, 1)),
        ("a: hunter2\tb", "tab", (1, 11)),
        ("a: [hunter2, ${X}]", "unquoted `${...}`", (1, 14)),
        ("a: {b: Bearer ${X}}", "unquoted `${...}`", (1, 15)),
        ("a: [-y, @hunter2/x]", "`@`", (1, 9)),
        ("a: *hunter2", "`*`", (1, 4)),
        ("a: *", "`*`", (1, 4)),
        (r'a: "C:\Users\hunter2"', "backslash", (1, 7)),
        (r'a: "\UFFFFFFFF"', "backslash", (1, 2)),
        ("a: hunter2: c", "`: `", (1, 11)),
        ("a:\n<<<<<<< HEAD\n  b: 1\n=======\n  b: 2\n>>>>>>> x\n", "merge conflict", (2, 1)),
        ("a: 1\r\n---\r\nb: 1", "second YAML document", (2, 1)),
        ("a: 1\nb: 'hunter2", "quote is never closed", (2, 4)),
        ("a: [hunter2\nb: 1", "never closed", (1, 4)),
        ("a:\n  b: 1\n c: 2", "indentation", (3, 2)),
        ("a: {{hunter2}}", "where a key belongs", (1, 5)),
        ("a: 1\r\nb: \x01", "U+0001", (2, 4)),
        ("a:\u00a01\nb: 2", "U+00A0", (1, 3)),
        ("```yaml\na: 1\n```\n", "Markdown", (1, 1)),
        ("%YAML 1.3\n---\na: 1", "%YAML", (1, 1)),
        ("a: {<<: hunter2}", "merge only maps", (1, 9)),
        ("a: &a [*a]", "recursive", (1, 8)),
        ("a: &a {<<: *a}", "recursive", (1, 12)),
    ],
)
def test_errors_name_the_cause_and_no_value(text, cause, place):
    with pytest.raises(YamlError) as caught:
        compose(text)
    problem = caught.value
    assert cause in problem.cause
    assert (problem.line, problem.column) == place
    assert problem.remedy
    assert "hunter2" not in problem.cause + problem.remedy


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 100_000, "nested"),
        ("- " * 100_000, "nested"),
        (ALIAS_CHAIN, "nested"),
        (BOMB, "aliases expand"),
        (MERGE_BOMB, "aliases expand"),
        (TEXT_BOMB, "aliases expand"),
    ],
    ids=["flow", "block", "alias chain", "bomb", "merge bomb", "text bomb"],
)
def test_limits(text, cause):
    with pytest.raises(YamlError, match=cause):
        compose(text)


def test_the_deepest_allowed_document_is_usable():
    assert to_value(compose("[" * MAX_DEPTH + "]" * MAX_DEPTH))


def test_core_typing():
    text = "[no, 010, 0o10, 0x1F, 1_0, 1.10, 1e3, -.inf, ~, True, 2024-01-02, '1', !!str 1, !mine 1, !mine '1', 1:30]"
    expected = ["no", 10, 8, 31, "1_0", 1.1, 1000.0, -math.inf, None, True, "2024-01-02", "1", "1", 1, "1", "1:30"]
    assert repr(to_value(compose(text))) == repr(expected)


def test_keys_are_text_and_own_keys_beat_merged_ones():
    text = "x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {a: 0, <<: [*x, *y], 1.10: 3, null: 4}\nq: {'<<': 5}"
    value = to_value(compose(text))
    assert value["z"] == {"a": 0, "b": 1, "c": 2, "1.10": 3, "null": 4}
    assert value["q"] == {"<<": 5}


def test_tabs_that_are_not_indentation_are_allowed():
    assert to_value(compose("a: 1\t# note\nb:\t2\n\t\nc: [1,\n\t2]")) == {"a": 1, "b": 2, "c": [1, 2]}


def test_json_surrogate_pairs_are_joined():
    assert to_value(compose(r'"\ud83d\ude00"')) == "\U0001f600"


def test_marks_index_the_text():
    text = "\ufeffé: 1\r\nb: [x, y] # note\r\n"
    node = compose(text).value[1][1]
    assert text[node.start_mark.index : node.end_mark.index] == "[x, y]"


@pytest.mark.parametrize("text", ["", "\n", "# note\n"])
def test_no_document(text):
    assert compose(text) is None


def test_the_quick_parser_reads_what_the_full_one_reads():
    pieces = [*"[]{},:\"'#?!&*|>%@\\-é😀\t\n ", "a", "k: ", "\n  ", "- ", " # c", "---", "<<: ", "\r\n", "http://x/y?z"]
    sound = 'servers:\n  s:\n    args: [-y, "@x/y"]\n    env: {A: b, C: "${D}"}\n    l:\n    - x\n    - y: z\n'
    chance = random.Random(1)
    for _ in range(1500):
        text = sound
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 2) :]
        assert outline(compose_quickly, text) == outline(compose, text), text
