import json
import random
import shutil
import subprocess

import pytest

from agentform.schema.loading.yaml_nodes import compose, to_value
from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Prune, Put, Remove
from agentform.targets.formats.syntax import FormatError

ROW = """\
- insert:
    # theirs
    - id: hand-made
      name: '@deepseek-ai/dsh-mcp-client'
      config:
        serverName: old  # stays
        transport: stdio
        command: !!js require('os').homedir()
        env: {A: !!js process.env.A, B: '${env:B}'}
"""
PARTS = ["# note\n", "\n", "- id: x\n  disabled: !!js a > b\n", "- insert:\n  - {id: y, name: z}\n", "- insert: []\n"]
PIECES = ["`", "${", "}", "\\", '"', "'", "\n", " #", ": ", "é", "\u2028", "!!js 1", "process.env.A", "$", "${1+1}"]
OLD = ("servers", "old")


def parse(text):
    return Document.parse(text.encode(), "dsh")


def awkward(rng):
    return "".join(rng.choices([*PIECES, "${env:A}", '${env:B:-"`\\d}'], k=rng.randrange(5)))


@pytest.mark.parametrize("seed", range(60))
def test_adding_changing_and_removing_restores_the_bytes(seed):
    rng = random.Random(seed)
    text = "".join(rng.sample([*PARTS, ROW], rng.randrange(5))) if seed % 4 else rng.choice(["", "# a\n[] # b\n# c\n"])
    text = rng.choice([text, text.removesuffix("\n") if text.strip() else text, text.replace("\n", "\r\n")])
    start = document = parse(text)
    for name in "ab":
        entry = {"serverName": name, "type": "stdio", "args": [awkward(rng)], "env": {"K": awkward(rng)}}
        document = document.edit([Put(("servers", name), entry)])
        assert document.value["servers"][name] == entry
    for field in rng.choices([("env", "K"), ("env", "L"), ("cwd",), ("disabled",)], k=3):
        document = document.edit([Put(("servers", "a", *field), awkward(rng))])
    for name in rng.sample("ab", 2):
        document = document.edit([Remove(("servers", name)), Prune((), start.spelling(()))])
    assert document.text == text


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_javascript_reads_the_text_around_a_reference_as_text():
    texts = [piece + "${env:A}" + piece + "${env:UNSET:-d}" for piece in PIECES]
    document = parse("").edit([Put(("servers", "a"), {"serverName": "a", "args": texts})])
    code = to_value(compose(document.text))[0]["insert"][0]["config"]["args"]
    script = f"process.env.A = 'v'; console.log(JSON.stringify([{','.join(code)}]))"
    done = subprocess.run(["node", "-e", script], capture_output=True, check=True)
    assert json.loads(done.stdout) == [f"{piece}v{piece}d" for piece in PIECES]


def test_an_edit_leaves_the_rest_of_a_row_and_a_removed_row_comes_back():
    document = parse(ROW)
    assert document.edit([Put((*OLD, "cwd"), "/srv")]).text == ROW + "        cwd: /srv\n"
    gone = document.edit([Remove(OLD)])
    assert gone.text == "    # theirs\n[]\n"
    back = gone.edit([Put(OLD, document.value["servers"]["old"], document.spelling(OLD))])
    assert ROW.split("theirs\n")[1] in back.text


def test_text_and_code_are_told_apart():
    document = parse(ROW)
    assert document.value["servers"]["old"]["env"]["B"] != "${env:B}"
    changed = document.edit([Put((*OLD, "env", "A"), "process.env.A"), Put((*OLD, "env", "B"), "${env:B}")])
    assert "A: process.env.A, B: !!js process.env.B" in changed.text


@pytest.mark.parametrize("text", ["a: 1\n", "[{id: x}]\n", ROW + ROW, ROW.replace("config:", "config: &shared")])
def test_what_cannot_be_edited_safely_is_refused_with_its_line(text):
    with pytest.raises(FormatError) as refusal:
        parse(text).edit([Put(OLD, {"serverName": "old"})])
    assert refusal.value.line
