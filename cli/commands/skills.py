"""`agentform skill`: the commands that work on skill sources and the lock, and never on an agent's folder."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ..options import Commands, JsonOption, argument, completing, examples, flag, option, refuse_together
from ..views.progress import showing_progress
from ..views.terminal import Notices, clipped, count, line, note, print_diagnostics, print_document, print_table

if TYPE_CHECKING:
    from ...compiler.commands.skills.updating import SourceUpdate
    from ...compiler.engine.plan import Plan
    from ...compiler.kinds.skills.skill import Found

commands = Commands(
    help="Add, find, read, version and remove skills.",
    epilog=examples("skill add review-pr", "skill list", "skill remove old-notes --tombstone"),
)

NameArgument = Annotated[str, argument("NAME", "The skill's name.", "skill")]

_SUMMARY_LENGTH = 80


@commands.define("skill add review-pr --description 'Review a pull request before it is merged'")
def add(
    options: Options,
    name: NameArgument,
    description: Annotated[str | None, option(None, "What it does, and when an agent should use it.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Start a skill in the first local source.

    The name `agentform` gives the skill that teaches agents to use agentform.
    """
    from ...compiler.commands.skills.authoring import NEW_SOURCE, add_skill

    path, is_new_source = add_skill(options, name, description)
    if as_json:
        print_document(name=name, path=str(path))
        return
    line(f"Wrote {path}")
    if is_new_source:
        line(f"Added {NEW_SOURCE} to the manifest's skills.sources")
    note(f"Next: {'' if name == 'agentform' else 'write its instructions, and '}run `agentform apply`.")


@commands.define("skill list", "skill list --usage", "skill list --json", name="list")
def list_skills(
    options: Options,
    usage: Annotated[bool, flag("--usage", "Also how often the gateway has served each.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List skills with their versions, agents and sources, removed and skipped ones too."""
    catalog, skills = api.skills.listed(options)
    uses = api.skills.uses(options) if usage else None
    removed = catalog.workspace.lock_section.tombstones
    print_diagnostics(catalog.discovery.diagnostics)
    if as_json:
        stones = [{"name": name, "version": stone.version, "folder": stone.folder} for name, stone in removed.items()]
        described = [_described(found) | ({} if uses is None else {"uses": uses[found.name]}) for found in skills]
        print_document(catalog.discovery.diagnostics, skills=described, removed=stones)
    elif skills or removed:
        rows = [(found.name, found.version or "-", _reach(found), found.origin) for found in skills]
        rows += [(name, stone.version or "-", "(removed)", stone.folder or "-") for name, stone in removed.items()]
        if uses is None:
            print_table([("NAME", "VERSION", "AGENTS", "SOURCE"), *rows])
        else:
            counted = [(name, str(uses[name]), *rest) for name, *rest in rows]
            print_table([("NAME", "USES", "VERSION", "AGENTS", "SOURCE"), *counted])
            note("Only uses through the gateway are counted, not those from an agent's own skill folder.")
    elif not catalog.errors:
        note("There are no skills. To start one: agentform skill add NAME")
    if catalog.errors:
        raise typer.Exit(1)


@commands.define("skill search review pull requests", "skill search pdf --limit 3 --json")
def search(
    options: Options,
    query: Annotated[list[str], argument("QUERY", "Words, or a skill's name.")],
    limit: Annotated[int, option("N", "The most skills to show.", min=1)] = 10,
    as_json: JsonOption = False,
) -> None:
    """Find skills by name and description, best first."""
    catalog, matches = api.skills.search(options, " ".join(query), limit)
    print_diagnostics(catalog.errors)
    if as_json:
        print_document(catalog.errors, skills=[_described(found) for found in matches])
    elif matches:
        print_table([(found.name, found.version or "-", _summary(found)) for found in matches])
    else:
        note("No skill matches. `agentform skill list` shows them all.")
    if catalog.errors:
        raise typer.Exit(1)


@commands.define("skill show pdf", "skill show pdf reference/forms.md")
def show(
    options: Options,
    name: NameArgument,
    file: Annotated[str | None, argument("FILE", "One of its files. Default: SKILL.md.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print a skill and say where its files are, or print one of them."""
    from ..views.tools import print_text

    skill, text, whereabouts = api.skills.show(options, name, file)
    if as_json:
        print_document(name=name, path=skill["folder"], files=skill["files"], text=text)
        return
    print_text(text)
    for each in whereabouts.split("\n") if file is None else ():
        note(each)


@commands.define("skill bump review-pr", "skill bump review-pr --minor", "skill bump pdf --to 2.0.0")
def bump(
    options: Options,
    name: NameArgument,
    minor: Annotated[bool, flag("--minor", "1.2.3 becomes 1.3.0.")] = False,
    major: Annotated[bool, flag("--major", "1.2.3 becomes 2.0.0.")] = False,
    to: Annotated[str | None, option("VERSION", "Exactly this, which must be higher.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Raise a skill's version: by default, 1.2.3 becomes 1.2.4."""
    from ...compiler.commands.skills.authoring import bump_skill

    refuse_together("--minor, --major and --to", minor, major, to is not None)
    done = bump_skill(options, name, "major" if major else "minor" if minor else "patch", to)
    if as_json:
        print_document(name=name, path=str(done.path), before=done.before, after=done.after)
    else:
        line((name, "bold"), f"  {done.before or 'no version'} -> {done.after}")


@commands.define(
    "skill install example/skills",
    "skill install example/skills --skill review-pr --ref v2.1.0",
    "skill install https://github.com/example/skills/tree/main/skills/review-pr",
)
def install(
    options: Options,
    source: Annotated[str, argument("SOURCE", "OWNER/REPO on GitHub, a git URL, or the URL of a folder on GitHub.")],
    skill: Annotated[list[str] | None, option("NAME", "Only this one. Repeatable. Default: ask, or else all.")] = None,
    ref: Annotated[str | None, option("REF", "A branch, tag or commit.", "--ref")] = None,
    agent: Annotated[
        list[str] | None, option("ID", "Only for this agent. Repeatable.", autocompletion=completing("agent"))
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Add skills from a git repository to the manifest, pinned in the lock."""
    from ...api.upkeep.adding import install_skills
    from ..views.upkeep.offers import choose_skills

    done = install_skills(options, Notices(), source, ref, agent or (), lambda found: skill or choose_skills(found))
    if as_json:
        print_document(added=[each.name for each in done.added], present=done.present)
        return
    print_table([[each.name, clipped(each.description, _SUMMARY_LENGTH)] for each in done.added])
    if done.present:
        note(f"Already in the manifest: {', '.join(done.present)}.")
    if done.added:
        added = count(len(done.added), "skill")
        note(("Added", "green"), f" {added} to {done.text.path.name}. `agentform plan` shows what `audit` finds there.")


@commands.define("skill update", "skill update review-pr")
def update(
    options: Options,
    name: Annotated[str | None, argument("NAME", "Only this skill's source.", "skill")] = None,
    as_json: JsonOption = False,
) -> None:
    """Move git sources to what their refs now stand for."""
    with showing_progress():
        plan, updates = api.skills.update(options, _Warnings(), name)
    if as_json:
        print_document(plan.diagnostics, sources=[asdict(each) for each in updates])
        return
    for each in updates:
        _print_update(each)
    if any(each.before != each.after for each in updates):
        note("Next: `agentform apply` gives this to the agents. To undo it: agentform rollback")
    if not updates:
        note("No skill source is a git repository.")


@commands.define("skill remove old-notes", "skill remove old-notes --tombstone")
def remove(
    options: Options,
    name: NameArgument,
    tombstone: Annotated[
        bool, flag("--tombstone", "Also commit the skill's folder and the lock, and nothing else.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Move a skill to the archive, and record in the lock that no agent is to get it."""
    from ...compiler.commands.skills.removal import commit_removal

    with showing_progress():
        plan = api.skills.remove(options, _Warnings(), name, will_commit=tombstone)
    archived = next((str(node.leaves_to) for node in plan.nodes), None)
    if not as_json:
        state = "Removed" if plan.has_work else "Already removed"
        line((f"{state}:", "green"), f" {name}", f"; its folder is now {archived}" if archived else "")
    commit, remarks = commit_removal(plan, name) if tombstone else (None, [])
    print_diagnostics(remarks)
    if as_json:
        print_document([*plan.diagnostics, *remarks], name=name, archived=archived, commit=commit)
        return
    if tombstone:
        line(f"Committed as {commit[:12]}." if commit else "That is already committed.")
    note(f"Next: `agentform apply` takes it from the agents. To undo it: agentform skill restore {name}")


@commands.define("skill restore old-notes")
def restore(options: Options, name: NameArgument, as_json: JsonOption = False) -> None:
    """Lift a removed skill's tombstone, and bring its folder back from the archive."""
    with showing_progress():
        plan = api.skills.restore(options, _Warnings(), name)
    folder = next((str(node.leaves_to) for node in plan.nodes), None)
    if as_json:
        print_document(plan.diagnostics, name=name, restored=folder)
        return
    line(("Restored:", "green"), f" {name}", f"; its folder is back at {folder}" if folder else " has no tombstone now")
    note("Next: `agentform apply` gives it to the agents.")


class _Warnings(Notices):
    """These plans are a line or two, which each command puts in its own words."""

    def planned(self, plan: "Plan") -> None:
        print_diagnostics(plan.diagnostics)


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


def _summary(found: "Found") -> str:
    text = clipped(found.description, _SUMMARY_LENGTH)
    return text if found.status == "active" else f"({found.status}) {text}"


def _print_update(update: "SourceUpdate") -> None:
    moved = f"{(update.before or 'not pinned')[:12]} -> {update.after[:12]}"
    line((update.source, "bold"), f"  {moved if update.before != update.after else f'stays at {update.after[:12]}'}")
    for skill in update.skills:
        versions = " -> ".join(dict.fromkeys(version for version in (skill.before, skill.after) if version))
        line(f"  {skill.change:<7}  {skill.name}  {versions}".rstrip())
    if update.before != update.after and not update.skills:
        line(("  no skill changed", "dim"))
