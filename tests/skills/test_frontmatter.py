import random

import pytest
from ruamel.yaml import YAML

from agentform.compiler.kinds.skills.frontmatter import Unusable, parse_frontmatter
from agentform.compiler.kinds.skills.header import HeaderReader

PLAIN = "---\nname: a\ndescription: Café menus\nmetadata:\n  version: 1.2.0\n---\nBody\n\n---\nversion: 9\n"


def parse(header):
    return parse_frontmatter(f"---\n{header}\n---\n".encode())


@pytest.mark.parametrize(
    ("data", "quirks"),
    [
        (PLAIN.encode(), 0),
        (PLAIN.replace("\n", "\r\n").encode(), 0),
        (PLAIN.replace("\n", "  \n").encode(), 0),
        (PLAIN.replace("  ", "\t").encode(), 1),
        (f"\n{PLAIN}".encode(), 1),
        (PLAIN.replace("description", "\x1b[1mdescription\x1b[0m").replace("menus", "menus\0").encode(), 1),
        *[(PLAIN.encode(encoding), 1) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")],
    ],
)
def test_ways_to_save_it(data, quirks):
    front = parse_frontmatter(data)
    assert (front.name, front.description, front.version, len(front.quirks)) == ("a", "Café menus", "1.2.0", quirks)


@pytest.mark.parametrize(
    ("header", "description", "version", "quirks"),
    [
        ("description: Flags: --all", "Flags: --all", None, 1),
        ("description: >-\n  one\n  two: 2\nversion: 1.10", "one two: 2", "1.10", 1),
        ("description: |\n  one\n  ---\n  version: 2\nversion: '1.10' # why", "one\n---\nversion: 2", "1.10", 0),
        ("description: one\n  two\nmetadata: {version: 0.1}", "one two", "0.1", 0),
        ('description:\n  "one\n  \\"two\\" \\x41"\nversion: null', 'one "two" A', None, 0),
        ("description: x\nargument-hint: [a] [b]\nversion: 3", "x", "3", 1),
        ("description: x\nmetadata:\n  tool:\n    version: 2", "x", None, 0),
    ],
)
def test_ways_to_write_it(header, description, version, quirks):
    front = parse(header)
    assert (front.description, front.version, len(front.quirks)) == (description, version, quirks)


@pytest.mark.parametrize("text", ["", "# Title", "---\ndescription: x\n", "---\nname: a\n---", "---\n- a\n---"])
def test_unusable(text):
    with pytest.raises(Unusable):
        parse_frontmatter(text.encode())


def test_ordinary_frontmatter_needs_no_yaml_parser():
    reader = HeaderReader()
    reader.read('name: a\ndescription: >\n  Use: it\ntags: [a, "b"]\ntools:\n- Read\nmetadata:\n  version: "1"\n')
    assert not reader.in_doubt


def test_where_the_reader_is_sure_a_yaml_parser_agrees():
    def trimmed(value):
        if isinstance(value, dict):
            return {key: trimmed(item) for key, item in value.items()}
        return [trimmed(item) for item in value] if isinstance(value, list) else value.strip()

    chance = random.Random(0)
    values = ["", "x", "x y", "x: y", "x #c", "#c", "'it''s'", '"a\\n"', '"a', 'b"', ">", "|-", "[a, b]", "- x", "C#"]
    for _ in range(2000):
        lines = [
            chance.choice(["", "", "  ", "  ", "    "]) + chance.choice([f"k{n}: ", f"k{n}: ", "", "- "]) + value
            for n, value in enumerate(chance.choices(values, k=3))
        ]
        header = f"top: {chance.choice(values)}\n" + "\n".join(lines[: chance.randint(1, 3)]) + "\n"
        reader = HeaderReader()
        fields = reader.read(header)
        if not reader.in_doubt:
            assert trimmed(fields) == trimmed(YAML(typ="base", pure=True).load(header)), header
