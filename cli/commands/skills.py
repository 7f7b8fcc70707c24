"""`agentform skill`: the commands that work on skill sources and the lock, and never on an agent's folder."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from io import StringIO
from typing import TYPE_CHECKING, Annotated

import typer

from ...compiler.workspace.host import Options, cache_folder, find_manifest, this_machine
from ...schema.diagnostics import Diagnostic, Refusal, error
from ..options import HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting
from ..views.terminal import line, note, print_diagnostics, print_json
from .writing import carry_out

if TYPE_CHECKING:
    from ...compiler.commands.skills.updating import SourceUpdate
    from ...compiler.engine.plan import Plan
    from ...compiler.kinds.skills.discover import Found

commands = typer.Typer(
    help="Add, find, version and remove skills.",
    epilog=examples("skill add review-pr", "skill list", "skill remove old-notes --tombstone"),
)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The skill's name.")]

_SUMMARY_LENGTH = 80


@commands.command(epilog=examples("skill add review-pr --description 'Review a pull request before it is merged'"))
def add(
    name: NameArgument,
    description: Annotated[str | None, typer.Option(help="What it does, and when an agent should use it.")] = None,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Start a skill in the first local source."""
    from ...compiler.commands.skills.authoring import NEW_SOURCE, add_skill

    with reporting(as_json):
        path, is_new_source = add_skill(Options(manifest, profile, home), name, description)
    if as_json:
        _print_document(name=name, path=str(path))
        return
    line(f"Wrote {path}")
    if is_new_source:
        line(f"Added {NEW_SOURCE} to the manifest's skills.sources")
    note("Next: write its instructions, and run `agentform apply`.")


@commands.command("list", epilog=examples("skill list", "skill list --usage", "skill list --json"))
def list_skills(
    usage: Annotated[bool, typer.Option("--usage", help="Also how often the gateway has served each.")] = False,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """List skills with their versions, agents and sources, removed and skipped ones too."""
    from ...compiler.commands.skills.catalog import Catalog

    with reporting(as_json):
        catalog = Catalog.open(Options(manifest, profile, home))
        discovery = catalog.discovery
        uses = _uses(Options(manifest, profile, home)) if usage else None
    skills = [found for found in discovery.found if found.status != "tombstoned"]
    removed = catalog.workspace.lock_section.tombstones
    print_diagnostics(discovery.diagnostics)
    if as_json:
        stones = [{"name": name, "version": stone.version, "folder": stone.folder} for name, stone in removed.items()]
        described = [_described(found) | ({} if uses is None else {"uses": uses[found.name]}) for found in skills]
        _print_document(discovery.diagnostics, skills=described, removed=stones)
    elif skills or removed:
        rows = [(found.name, found.version or "-", _reach(found), found.origin) for found in skills]
        rows += [(name, stone.version or "-", "(removed)", stone.folder or "-") for name, stone in removed.items()]
        if uses is None:
            _print_table([("NAME", "VERSION", "AGENTS", "SOURCE"), *rows])
        else:
            counted = [(name, str(uses[name]), *rest) for name, *rest in rows]
            _print_table([("NAME", "USES", "VERSION", "AGENTS", "SOURCE"), *counted])
            note("Only uses through the gateway are counted, not those from an agent's own skill folder.")
    elif not catalog.errors:
        note("There are no skills. To start one: agentform skill add NAME")
    if catalog.errors:
        raise typer.Exit(1)


@commands.command(epilog=examples("skill search review pull requests", "skill search pdf --limit 3 --json"))
def search(
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="Words, or a skill's name.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most skills to show.")] = 10,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Find skills by name and description, best first."""
    from ...compiler.commands.skills.catalog import Catalog
    from ...gateway.search.text import Entry, Index

    with reporting(as_json):
        catalog = Catalog.open(Options(manifest, profile, home))
        skills = [found for found in catalog.discovery.found if found.status != "tombstoned"]
    index = Index(Entry(found.name, _category(found), found.description, found.origin) for found in skills)
    matches = [skills[position] for position in index.search(" ".join(query), limit=limit)]
    print_diagnostics(catalog.errors)
    if as_json:
        _print_document(catalog.errors, skills=[_described(found) for found in matches])
    elif matches:
        _print_table([(found.name, found.version or "-", _summary(found)) for found in matches])
    else:
        note("No skill matches. `agentform skill list` shows them all.")
    if catalog.errors:
        raise typer.Exit(1)


@commands.command(epilog=examples("skill bump review-pr", "skill bump review-pr --minor", "skill bump pdf --to 2.0.0"))
def bump(
    name: NameArgument,
    minor: Annotated[bool, typer.Option("--minor", help="1.2.3 becomes 1.3.0.")] = False,
    major: Annotated[bool, typer.Option("--major", help="1.2.3 becomes 2.0.0.")] = False,
    to: Annotated[str | None, typer.Option(metavar="VERSION", help="Exactly this, which must be higher.")] = None,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Raise a skill's version: by default, 1.2.3 becomes 1.2.4."""
    from ...compiler.commands.skills.authoring import bump_skill

    with reporting(as_json):
        if minor + major + (to is not None) > 1:
            raise Refusal(error("usage", "--minor, --major and --to exclude each other", "Give one of them."))
        done = bump_skill(
            Options(manifest, profile, home), name, "major" if major else "minor" if minor else "patch", to
        )
    if as_json:
        _print_document(name=name, path=str(done.path), before=done.before, after=done.after)
    else:
        line((name, "bold"), f"  {done.before or 'no version'} -> {done.after}")


@commands.command(epilog=examples("skill update", "skill update review-pr"))
def update(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only this skill's source.")] = None,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Move git sources to what their refs now stand for."""
    from ...compiler.commands.skills.updating import plan_update

    options = Options(manifest, profile, home)
    updates: list[SourceUpdate] = []

    def make_plan() -> "Plan":
        plan, updates[:] = plan_update(options, name)
        return plan

    with reporting(as_json):
        plan = _carry_out_quietly(options, make_plan)
    if as_json:
        _print_document(plan.diagnostics, sources=[asdict(each) for each in updates])
        return
    for each in updates:
        _print_update(each)
    if any(each.before != each.after for each in updates):
        note("Next: `agentform apply` gives this to the agents. To undo it: agentform rollback")
    if not updates:
        note("No skill source is a git repository.")


@commands.command(epilog=examples("skill remove old-notes", "skill remove old-notes --tombstone"))
def remove(
    name: NameArgument,
    tombstone: Annotated[
        bool, typer.Option("--tombstone", help="Also commit the skill's folder and the lock, and nothing else.")
    ] = False,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Move a skill to the archive, and record in the lock that no agent is to get it."""
    from ...compiler.commands.skills.removal import commit_removal, plan_removal

    options = Options(manifest, profile, home)
    with reporting(as_json):
        plan = _carry_out_quietly(options, lambda: plan_removal(options, name, will_commit=tombstone))
        archived = next((str(node.leaves_to) for node in plan.nodes), None)
        if not as_json:
            state = "Removed" if plan.has_work else "Already removed"
            line((f"{state}:", "green"), f" {name}", f"; its folder is now {archived}" if archived else "")
        commit, remarks = commit_removal(plan, name) if tombstone else (None, [])
    print_diagnostics(remarks)
    if as_json:
        _print_document([*plan.diagnostics, *remarks], name=name, archived=archived, commit=commit)
        return
    if tombstone:
        line(f"Committed as {commit[:12]}." if commit else "That is already committed.")
    note(f"Next: `agentform apply` takes it from the agents. To undo it: agentform skill restore {name}")


@commands.command(epilog=examples("skill restore old-notes"))
def restore(
    name: NameArgument,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Lift a removed skill's tombstone, and bring its folder back from the archive."""
    from ...compiler.commands.skills.removal import plan_restoration

    options = Options(manifest, profile, home)
    with reporting(as_json):
        plan = _carry_out_quietly(options, lambda: plan_restoration(options, name))
    folder = next((str(node.leaves_to) for node in plan.nodes), None)
    if as_json:
        _print_document(plan.diagnostics, name=name, restored=folder)
        return
    line(("Restored:", "green"), f" {name}", f"; its folder is back at {folder}" if folder else " has no tombstone now")
    note("Next: `agentform apply` gives it to the agents.")


def _carry_out_quietly(options: Options, make_plan: Callable[[], "Plan"]) -> "Plan":
    """These plans are a line or two, which each command puts in its own words."""
    with redirect_stdout(StringIO()):
        return carry_out(options, make_plan, yes=True, diff=False, as_json=True)


def _print_document(diagnostics: Iterable[Diagnostic] = (), **fields: object) -> None:
    from ...compiler.report.document import REPORT_VERSION, describe_diagnostics

    print_json({"version": REPORT_VERSION, **fields, "diagnostics": describe_diagnostics(diagnostics)})


def _uses(options: Options) -> Counter[str]:
    from ...gateway.monitoring.usage import read_usage

    machine = this_machine(options.home)
    rows = read_usage(cache_folder(machine), str(find_manifest(options.manifest, machine)))
    uses = Counter[str]()
    for (_, _, name, way), counts in rows.items():
        if way == "skill":
            uses[name] += counts.calls
    return uses


def _described(found: "Found") -> dict[str, object]:
    return {
        "name": found.name,
        "version": found.version,
        "description": found.description,
        "status": found.status,
        "agents": sorted(found.agents) if found.status == "active" else [],
        "source": found.origin,
        "path": str(found.folder),
        "problems": [problem.message for problem in found.problems],
    }


def _reach(found: "Found") -> str:
    return ", ".join(sorted(found.agents)) if found.status == "active" else f"({found.status})"


def _category(found: "Found") -> str:
    parent = found.folder.parent
    return " ".join(parent.relative_to(found.root).parts) if parent.is_relative_to(found.root) else ""


def _summary(found: "Found") -> str:
    text = " ".join(found.description.split())
    text = text if len(text) <= _SUMMARY_LENGTH else f"{text[: _SUMMARY_LENGTH - 3]}..."
    return text if found.status == "active" else f"({found.status}) {text}"


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        name, *rest = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        line((name, "bold"), "  ", "  ".join(rest).rstrip())


def _print_update(update: "SourceUpdate") -> None:
    moved = f"{(update.before or 'not pinned')[:12]} -> {update.after[:12]}"
    line((update.source, "bold"), f"  {moved if update.before != update.after else f'stays at {update.after[:12]}'}")
    for skill in update.skills:
        versions = " -> ".join(dict.fromkeys(version for version in (skill.before, skill.after) if version))
        line(f"  {skill.change:<7}  {skill.name}  {versions}".rstrip())
    if update.before != update.after and not update.skills:
        line(("  no skill changed", "dim"))
