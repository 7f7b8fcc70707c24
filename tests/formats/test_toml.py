import datetime
import random
import subprocess
import sys

import pytest

from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Prune, Put, Remove
from agentform.targets.formats.syntax import MAX_DEPTH, FormatError
from support import needs_shared_data
from support.splicing import LAWS, SCALARS, awkward_toml, check_real_configs, parse, restoring

ENTRY = Put(("s", "n"), {"args": ["-y", "é"], "env": {"K": "v"}})
NEW = '[s.n]\nargs = ["-y", "é"]\nenv = { K = "v" }'
FS = ("s", "fs")
SCATTERED = """\
# about fs
[s.fs] # mine
# why
command = 'x'

# about other
[other]
a = 1

[s."fs".env]
K = "v" # note
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"{NEW}\n"),
        ("# note", f"# note\n\n{NEW}"),
        ("a = 1.10\r\n", f"a = 1.10\n\n{NEW}\n".replace("\n", "\r\n")),
        ("[s]\n\n[t]\n", f"[s]\n\n{NEW}\n\n[t]\n"),
        ("[s.a]\nx = 1\n# x = 2\n\n# about t\n[t]\n", f"[s.a]\nx = 1\n# x = 2\n\n{NEW}\n\n# about t\n[t]\n"),
        ('s.a.command = "x"\nmodel = "m"\n', f's.a.command = "x"\nmodel = "m"\n\n{NEW}\n'),
        ("t = '''\n[s.a]\n'''\n[[u]]\n[u.s]\n", f"t = '''\n[s.a]\n'''\n[[u]]\n[u.s]\n{NEW}\n"),
        (
            "[s.a]\n  x=1\n[t]\n[s.a.env]\n  A=1\n[u]\n",
            '[s.a]\n  x=1\n[t]\n[s.a.env]\n  A=1\n[s.n]\n  args=["-y", "é"]\n[s.n.env]\n  K="v"\n[u]\n',
        ),
        ("s = {}\n", 's = { n = { args = ["-y", "é"], env = { K = "v" } } }\n'),
        ("s = { a.x = 1 } # c\n", 's = { a.x = 1, n = { args = ["-y", "é"], env = { K = "v" } } } # c\n'),
    ],
)
def test_an_entry_follows_the_style_and_leaves_no_trace(before, after):
    original = parse(before, "toml")
    added = original.edit([ENTRY])
    assert added.text == after
    undo = [Remove(ENTRY.path), Prune(("s",), original.spelling(("s",))), Prune((), original.spelling(()))]
    assert added.edit(undo).text == before


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ("[s.'a']\nx = 1 # c\n\n[t]\n", ("s", "a", "k"), "[s.'a']\nx = 1 # c\nk = 2\n\n[t]\n"),
        ("[s]\n'a'.x = 1\nb = 1", ("s", "a", "k"), "[s]\n'a'.x = 1\n'a'.k = 2\nb = 1"),
        ("[s.a.env]\nx = 1\n", ("s", "a", "k"), "[s.a.env]\nx = 1\n\n[s.a]\nk = 2\n"),
        ("[s.a.env]\n[s.a]\n", ("s", "a", "k"), "[s.a.env]\n[s.a]\n\nk = 2\n"),
        ("# about t\n[t]\n", ("k",), "k = 2\n\n# about t\n[t]\n"),
        ("#:schema x\n\n[t]\n", ("k",), "#:schema x\nk = 2\n\n[t]\n"),
    ],
)
def test_a_key_joins_its_table_however_that_is_written(before, path, after):
    added = parse(before, "toml").edit([Put(path, 2)])
    assert added.text == after
    assert added.edit([Remove(path)]).text == before


def test_an_entry_is_all_its_tables():
    original = parse(SCATTERED, "toml")
    removed = original.edit([Remove(FS)])
    assert removed.text == "# about fs\n\n# about other\n[other]\na = 1\n"
    assert removed.edit(restoring(original, [FS])).text == SCATTERED
    overwritten = original.edit([Put(FS, {"url": "u"})])
    assert overwritten.text == '# about fs\n[s.fs]\nurl = "u"\n\n# about other\n[other]\na = 1\n'
    assert overwritten.edit(restoring(original, [FS])).text == SCATTERED


def test_a_comment_between_interleaved_entries_survives_a_batch():
    document = parse("[s.a]\n[s.b]\n[s.a.env]\n# mine\n[s.b.env]\n", "toml")
    assert document.edit([Put(("s", "a"), {}), Remove(("s", "b"))]).text == "[s.a]\n# mine\n"


def test_tables_come_back_with_their_comments_after_the_file_has_changed():
    puts = restoring(parse(SCATTERED, "toml"), [FS])
    tables = '[s.fs] # mine\n# why\ncommand = \'x\'\n\n[s."fs".env]\nK = "v" # note\n'
    assert parse("b = 1\n", "toml").edit(puts).text == f"b = 1\n\n{tables}"
    assert parse("b = 1\n[s.fs]\nurl = 'u'\n[t]\n", "toml").edit(puts).text == f"b = 1\n{tables}[t]\n"
    assert parse("s = {}", "toml").edit(puts).text == 's = { fs = { command = "x", env = { K = "v" } } }'


@pytest.mark.parametrize("spelling", ["2", "1 # c", "1\nb = 2", "tables:", "tables:[true]", "tables:[1,[2]]", "keys:"])
def test_a_spelling_that_does_not_fit_is_ignored(spelling):
    assert parse("t = { a = 0 }", "toml").edit([Put(("t", "a"), 1, spelling)]).text == "t = { a = 1 }"


def test_a_pair_keeps_the_comments_around_it():
    document = parse("a = 1 # a\n# above\nx = [\n  1, # in\n] # own\nb = 2\n", "toml")
    assert document.edit([Put(("x",), 3)]).text == "a = 1 # a\n# above\nx = 3 # own\nb = 2\n"
    assert document.edit([Remove(("x",))]).text == "a = 1 # a\n# above\n# own\nb = 2\n"


@pytest.mark.parametrize("text", ["[s] # mine\n", "s = {} # mine\n"])
def test_a_map_that_gained_a_comment_is_not_pruned(text):
    assert parse(text, "toml").edit([Prune(("s",))]).text == text


def test_awkward_values_read_back():
    values = {repr(value): value for value in [*SCALARS, datetime.date(2020, 1, 2), "\\e", ["x" * 60] * 2, [{"a": 1}]]}
    document = Document.parse(b"\xef\xbb\xbfa = 1979-05-27 07:32:00Z\n", "toml").edit([Put(("t",), values)])
    assert document.value["t"] == values
    assert document.encode().startswith(b"\xef\xbb\xbfa = 1979-05-27 07:32:00Z\n")


def test_positions_are_of_the_key():
    document = parse('[s."a"]\nenv = { K = 1 }\n', "toml")
    assert [document.position(path) for path in [("s", "a"), ("s", "a", "env", "K"), ("x",)]] == [(1, 4), (2, 9), None]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ('a = 1\nb = ["SECRET",', "cut short", 2),
        ("[SECRET]\n[SECRET]\n", "more than once", 2),
        ("a = SECRET\n", "value is expected", 1),
        ('a = "C:\\SECRET"\n', "escape", 1),
        pytest.param("\na = " + "9" * 5000, "digits", 2, id="digits"),
        pytest.param("\na = " + "[" * MAX_DEPTH + "]" * MAX_DEPTH, "nested", 2, id="deep"),
        pytest.param("\na = " + "{a=" * 20_000, "nested", 2, id="endless"),
        pytest.param("\n" + "a." * 100_000 + "a = 1", "nested", 2, id="dotted"),
    ],
)
def test_errors_are_located_and_quote_nothing(text, cause, line):
    with pytest.raises(FormatError, match=cause) as caught:
        parse(text, "toml")
    assert caught.value.line == line
    assert "SECRET" not in caught.value.cause + caught.value.remedy


@pytest.mark.parametrize(
    ("put", "cause"),
    [
        (Put(("a",), {"b": [None]}), "null"),
        (Put(("a",), "\ud800"), "Unicode"),
        (Put(("\ud800",), 1), "Unicode"),
        (Put(("a",), 2**63), "64 bits"),
        (Put(("s", "n"), 1), "not a map"),
    ],
)
def test_refused_edits(put, cause):
    with pytest.raises(FormatError, match=cause):
        parse("[[s]]\n", "toml").edit([put])


def test_reading_does_not_import_tomlkit():
    code = (
        "import sys; from agentform.targets.formats.toml.syntax import TomlSyntax;"
        "TomlSyntax('[a]').spelling(('a',)); assert 'tomlkit' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("law", LAWS)
def test_generated_documents(law):
    for seed in range(150):
        rng = random.Random(seed)
        law(rng, parse(awkward_toml(rng), "toml"))


@needs_shared_data
@pytest.mark.parametrize("law", LAWS)
def test_real_configs(law):
    check_real_configs(law, "*.toml", "toml")
