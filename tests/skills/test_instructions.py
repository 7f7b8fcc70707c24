"""Instructions: a block in each agent's file, with the user's text around it untouched."""

import codecs

import pytest

from agentform.compiler.commands.pipeline import open_context, want
from agentform.compiler.kinds.servers.entries import DeclaredServer
from agentform.compiler.kinds.servers.resolve import resolve
from agentform.compiler.workspace.host import Options
from agentform.schema.loading.loader import load_manifest
from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Put, Remove
from agentform.targets.formats.syntax import FormatError
from agentform.targets.servers.server import ResolvedServer
from agentform.targets.spec.machine import Machine
from support import posix_only

BEGIN, END = "<!-- agentform:begin instructions -->", "<!-- agentform:end instructions -->"
BLOCK = f"{BEGIN}\nBe brief.\n{END}\n"
ENTRY = ("instructions", "instructions")


def resolved(box, agents="codex", source=b"Be brief.\n", **settings):
    box.write(box.folder / "rules.md", source)
    path = box.manifest({"agents": agents.split(), "instructions": "rules.md", **settings})
    return want(open_context(Options(path)))


def blocks(desired):
    return {claim.doc.agent: claim for claim in desired.by_kind["instructions"].claims}


@pytest.mark.parametrize("bom", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "a",
        "a\r",
        "a\n",
        "a\n\n",
        "a\r\nb",
        "a\r\n",
        "a\r\nb\nc\r\n",
        f"```\n{BLOCK}```\n",
        f"~~~\n{END}\n~~~",
    ],
)
def test_adding_and_removing_restores_the_bytes(text, bom):
    original, other = bom + text.encode(), ("instructions", "my team")
    both = Document.parse(original, "markdown").edit([Put(ENTRY, {"text": "a\n```"}), Put(other, {"text": "b"})])
    assert both.encode().startswith(original)
    both = both.edit([Put((*ENTRY, "text"), "c\n\nd")])
    for first, second in ((ENTRY, other), (other, ENTRY)):
        assert both.edit([Remove(first)]).edit([Remove(second)]).encode() == original


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"a\n{BEGIN}\nb\n", 2),
        (f"a\n{END}\n", 2),
        (BLOCK + BLOCK, 4),
        (f"{BEGIN}\n{BLOCK}", 1),
        (f"{BEGIN}\n{END[:-2]}\n", 2),
        (f"a\n```\n{BLOCK}", 2),
        ("a\n\n```sh\nb\n", 3),
    ],
)
def test_damage_is_located(text, line):
    with pytest.raises(FormatError) as caught:
        Document.parse(text.encode(), "markdown").edit([Put(ENTRY, {"text": "a"})])
    assert caught.value.line == line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_source_is_read_as_it_was_saved(encoding, box):
    desired = resolved(box, source="# Café\r\n${HOME} ${var.x}\r\n".encode(encoding), name="team")
    claim = blocks(desired)["codex"]
    assert (claim.path, claim.fields) == (("instructions", "team"), {("text",): "# Café\n${HOME} ${var.x}"})
    assert list(desired.inputs) == ["manifest", "instructions"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"source": f"a\n{END}\n".encode()}, "bad-instructions"),
        ({"source": b"caf\xe9\n"}, "bad-encoding"),
        ({"instructions": "missing.md"}, "no-instructions"),
        ({"instructions": "${FILE}"}, "bad-path"),
        ({"instructions": "../rules.md", "scope": "project"}, "outside-project"),
        ({"agents": "cursor"}, "no-instruction-file"),
    ],
)
def test_problems_are_located(options, code, box):
    desired = resolved(box, **options)
    assert [(each.code, bool(each.location.line)) for each in desired.diagnostics] == [(code, True)]
    assert not blocks(desired)


@pytest.mark.parametrize(
    ("agents", "files", "source", "expected", "codes"),
    [
        ("claude-code", {}, "rules.md", "CLAUDE.md", ""),
        ("claude-code", {"AGENTS.md": "mine"}, "rules.md", "AGENTS.md", ""),
        ("claude-code codex gemini opencode vscode zed", {}, "rules.md", "AGENTS.md GEMINI.md", ""),
        ("claude-code codex gemini", {"AGENTS.md": "mine"}, "AGENTS.md", "GEMINI.md", ""),
        ("claude-code codex", {"CLAUDE.md": "See @AGENTS.md."}, "rules.md", "AGENTS.md", ""),
        ("claude-code codex", {"CLAUDE.md": "`x @AGENTS.md y`"}, "rules.md", "AGENTS.md CLAUDE.md", ""),
        ("claude-code vscode", {"CLAUDE.md": "mine", "AGENTS.md": "mine"}, "rules.md", "CLAUDE.md", ""),
        ("opencode", {"CLAUDE.md": "mine"}, "rules.md", "CLAUDE.md", ""),
        ("codex opencode", {"CLAUDE.md": "mine"}, "rules.md", "CLAUDE.md", "would-shadow"),
        ("codex opencode", {"CLAUDE.md": "mine"}, "CLAUDE.md", "AGENTS.md", ""),
        ("codex opencode", {"CLAUDE.md": BLOCK}, "rules.md", "AGENTS.md", ""),
        ("claude-code", {"CLAUDE.md": BLOCK, "AGENTS.md": "mine"}, "rules.md", "CLAUDE.md", "shadowing"),
    ],
)
def test_the_files_of_a_project(agents, files, source, expected, codes, box):
    for name, text in files.items():
        box.write(box.folder / name, text)
    for _ in ("before the files are made", "after"):
        desired = resolved(box, agents, scope="project", instructions=source)
        paths = {claim.doc.path for claim in blocks(desired).values()}
        assert sorted(path.name for path in paths) == expected.split()
        assert [each.code for each in desired.diagnostics] == codes.split()
        for path in paths - set(box.folder.iterdir()):
            path.write_text(BLOCK)


@posix_only
def test_a_link_to_the_source_is_skipped(box):
    (box.home / ".codex").mkdir()
    (box.home / ".codex/AGENTS.md").symlink_to(box.folder / "rules.md")
    assert list(blocks(resolved(box, "codex gemini"))) == ["gemini"]


def test_extra_servers_are_claimed_like_the_manifests_own(box):
    def extra(name, agents):
        return DeclaredServer(ResolvedServer(name=name, transport="stdio", command=("run",)), agents, ("agents",))

    path = box.manifest({"agents": ["codex", "gemini"], "servers": {"own": {"command": "x"}}})
    more = [extra("all", None), extra("one", frozenset({"gemini"})), extra("own", None)]
    desired = resolve(load_manifest(path), Machine("linux", box.home, {}), None, more_servers=more)
    assert [[claim.path[-1] for claim in each.claims] for each in desired.targets] == [
        ["own", "all"],
        ["own", "all", "one"],
    ]
    assert [each.code for each in desired.diagnostics] == ["duplicate-server"]


@pytest.mark.parametrize("scope", ["user", "project"])
def test_apply_drift_rollback_and_destroy(scope, box):
    mine, made = (
        (".codex/AGENTS.md", ".gemini/GEMINI.md")
        if scope == "user"
        else (box.folder / "AGENTS.md", box.folder / "GEMINI.md")
    )
    original = codecs.BOM_UTF8 + b"# Mine\r\nno final line end"
    file = box.write(mine, original)
    resolved(box, "codex gemini", scope=scope)
    box.apply()
    applied = original + b"\r\n\r\n" + BLOCK.rstrip().replace("\n", "\r\n").encode()
    assert (file.read_bytes(), box.read(made)) == (applied, BLOCK)

    box.write(made, BLOCK.replace("\n", "\r\n").encode())
    box.run("check")
    file.write_bytes(drifted := applied.replace(b"brief", b"wordy"))
    assert box.run("check", code=None).code != 0
    box.apply()
    assert file.read_bytes() == applied
    box.run("rollback", "--yes")
    assert file.read_bytes() == drifted

    box.run("destroy", "--yes")
    assert file.read_bytes() == original
    assert not (box.home / made).exists()


def test_a_block_that_we_did_not_write_needs_force_and_is_given_back(box):
    file = box.write(".codex/AGENTS.md", original := f"above\n{BEGIN}\nTheirs.\n{END}\nbelow\n")
    resolved(box)
    assert "--force" in box.apply(code=1).text
    box.apply("--force")
    assert file.read_text() == f"above\n{BLOCK}below\n"
    box.run("destroy", "--yes")
    assert file.read_text() == original
