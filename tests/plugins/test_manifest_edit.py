import pytest

from agentform.compiler.apply import outputs
from agentform.compiler.editing.manifest_text import ManifestText
from agentform.schema.diagnostics import Refusal
from agentform.targets.formats.edits import Put
from support import posix_only

APPENDS = [
    ("a: 1\n", "a: 1\nplugins:\n  - ./new\n"),
    ("plugins:\n- ./a  # mine\n\n# next\nb: 1\n", "plugins:\n- ./a  # mine\n- ./new\n\n# next\nb: 1\n"),
    ("plugins:\n    - git: x\n      ref: y", "plugins:\n    - git: x\n      ref: y\n    - ./new"),
    ("plugins: [ ./a ]  # mine\n", "plugins: [ ./a, ./new ]  # mine\n"),
    ("plugins: [\n  ./a,  # mine\n]\n", "plugins: [\n  ./a,  # mine\n  ./new,\n]\n"),
    ("plugins: [\n  ./a  # mine\n]\n", "plugins: [\n  ./a,  # mine\n  ./new\n]\n"),
    ("plugins: []  # none yet\n", "plugins: [./new]  # none yet\n"),
    ("plugins:  # none yet\nb: 1\n", "plugins:  # none yet\n  - ./new\nb: 1\n"),
]
REMOVALS = [
    ("plugins:\n  # all\n  - a  # x\n  # b's\n  - b\n", 0, "plugins:\n  # all\n  # b's\n  - b\n"),
    ("plugins:\n  -\n    git: x\n    ref:\n  # b's\n  - b\n", 0, "plugins:\n  # b's\n  - b\n"),
    ("plugins:\n  - agents:\n    - c\n  - b\n", 0, "plugins:\n  - b\n"),
    ("plugins: [a, {path: b}, c]\n", 1, "plugins: [a, c]\n"),
    ("plugins: [a, b]\n", 0, "plugins: [b]\n"),
    ("plugins: [\n  a,  # x\n  b,  # y\n]\n", 0, "plugins: [\n  b,  # y\n]\n"),
    ("a: 1\nplugins: ./only\n", 0, "a: 1\n"),
]


@pytest.mark.parametrize(("before", "after"), APPENDS)
@pytest.mark.parametrize(
    ("bom", "encoding", "eol"), [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-le", "\r\n")]
)
def test_append_then_remove_gives_back_the_bytes(box, before, after, bom, encoding, eol):
    before, after = ((bom + text.replace("\n", eol)).encode(encoding) for text in (before, after))
    added = ManifestText.read(box.manifest(before)).append_items("plugins", "./new")
    assert added.encode() == after
    assert added.remove_item("plugins", len(added.document.value["plugins"]) - 1).encode() == before


@pytest.mark.parametrize(("before", "index", "after"), REMOVALS)
def test_removal_keeps_the_other_items_and_their_comments(box, before, index, after):
    assert ManifestText.read(box.manifest(before)).remove_item("plugins", index).encode().decode() == after


def test_a_lone_value_becomes_a_list(box):
    added = ManifestText.read(box.manifest("plugins: ./a  # mine\n")).append_items("plugins", "./b")
    assert added.document.value == {"plugins": ["./a", "./b"]}
    assert b"# mine" in added.encode()


@pytest.mark.parametrize(
    "text", ["a: &x [b]\nplugins: *x\n", "plugins: &x [b]\na: *x\n", "a: &x b\nplugins: [*x]\n", "<<: {plugins: [b]}\n"]
)
def test_aliases_are_refused(box, text):
    with pytest.raises(Refusal, match="alias"):
        ManifestText.read(box.manifest(text)).append_items("plugins", "./new")


@posix_only
def test_saving_follows_links_and_spares_a_newer_file(box):
    target = box.write("real.yaml", "a: 1\n")
    (link := box.folder / "agentform.yaml").symlink_to(target)
    edited = ManifestText.read(link).edit([Put(("b",), 2)])
    outputs.replace(link, edited.original, edited.encode())
    assert link.is_symlink()
    with pytest.raises(Refusal, match="changed while"):
        outputs.replace(link, edited.original, b"lost")
    assert target.read_text() == "a: 1\nb: 2\n"
    assert list(box.home.iterdir()) == [target]


def test_several_new_members_go_to_their_places_by_name(box):
    text = "servers:\n  # About b\n  b: 1\n  d: 2\n  z: 3\n  c: 4\n  y: 5\n  A: 6\nname: x\n"
    edited = ManifestText.read(box.manifest(text)).sort_in("servers", ["z", "c", "y", "A"])
    assert edited.encode() == b"servers:\n  A: 6\n  # About b\n  b: 1\n  c: 4\n  d: 2\n  y: 5\n  z: 3\nname: x\n"


@pytest.mark.parametrize("text", ["policies: [a, b]\n", "policies:\n  - a\n  - b\n"])
def test_an_item_is_appended_even_if_the_list_has_it(box, text):
    edited = ManifestText.read(box.manifest(text)).append_items("policies", "a", "c")
    assert edited.document.value["policies"] == ["a", "b", "a", "c"]
