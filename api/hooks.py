"""Asking what the policies and hooks would do, without an agent."""

import os
from pathlib import Path
from typing import Any

from ..compiler.commands.pipeline import gather, open_context, want
from ..compiler.kinds.hooks.kind import KIND
from ..compiler.kinds.hooks.wiring import Wiring
from ..compiler.kinds.servers.kind import resolution_of
from ..compiler.workspace.host import Options
from ..gateway.bundle import rules_for
from ..gateway.front.hook.events import Event
from ..gateway.front.hook.judging import is_called
from ..gateway.front.hook.main import main, top_of
from ..gateway.front.hook.policies import Decision, Policies
from ..gateway.front.hook.scripts import run_scripts
from ..gateway.front.hook.shell import Line
from ..gateway.front.hook.verdicts import Verdict
from ..schema.diagnostics import Refusal, error, refuse_on_errors, suggestion
from ..schema.secrets import mask_text, quoted_name

Json = dict[str, Any]

_SAMPLES = {
    "shell": ("Bash", "command", "echo hello"),
    "read": ("Read", "file_path", "README.md"),
    "edit": ("Edit", "file_path", "README.md"),
    "fetch": ("WebFetch", "url", "https://example.com/"),
}


def explain(options: Options, subject: str, given: str) -> Json:
    """The decision on one command, file, address or `server/tool`, and how each agent comes to it."""
    context = gather(open_context(options))
    refuse_on_errors(context.source.diagnostics)

    def described(action: str, index: int | None) -> Json:
        if index is None:
            return {"decision": action, "policy": None}
        policy = context.source.manifest.policies[index]
        key, at = policy.subject or "match", context.source.locate("policies", index)
        return {"decision": action, "policy": {key: getattr(policy, key), "file": at.file, "line": at.line}}

    if subject == "tool":
        server, _, tool = given.rpartition("/")
        resolution = resolution_of(want(context))
        if not (routed := [each for each in resolution.routed if each.server.name == server]):
            remedy = f"Write SERVER/TOOL. {suggestion(server, {each.server.name for each in resolution.routed})}"
            raise Refusal(error("unknown-server", f"no agent gets a server {quoted_name(server)}", remedy))
        rules = rules_for(resolution.bundle.policies, server, tool)
        action = rules.access if rules.access != "allow" else "approve" if rules.auto_approve else "default"
        found = described(action, rules.deciders.get("auto_approve" if action == "approve" else "access"))
        ways = {"direct": "native", "wrap": "wrapper", "gateway": "gateway"}
        agents = [
            {"agent": each.agent.id, **found, "how": ways[each.route] if action != "default" else None, "remark": ""}
            for each in routed
        ]
        return {**found, "agents": agents}

    wiring, cwd = Wiring(context, KIND.terms), os.getcwd()
    root = str(context.workspace.places.project or top_of(cwd))

    def decide(agent: str | None) -> Decision:
        policies = Policies((each for each in wiring.policies if agent in each.get("agents", [agent])), root, cwd)
        if subject == "shell":
            return policies.shell(given, Line(given))
        return policies.fetch(given) if subject == "fetch" else policies.file(subject, given)

    rows: list[Json] = []
    for agent, routes in wiring.routes.items():
        decision = decide(agent)
        route = next(
            (each for each in routes if each.policy is decision.policy and each.action == decision.action), None
        )
        how = {"how": route and route.how, "remark": route.remark if route else ""}
        rows.append({"agent": agent, **described(decision.action, decision.index), **how})
    overall = decide(None)
    return {
        **described(overall.action, overall.index),
        "about": mask_text(overall.about),
        "agents": rows,
    }


def test(options: Options, name: str, call: tuple[str, str] | None, payload: Json) -> Json:
    """Runs one hook of the manifest on a sample event. `call` is a subject and its text."""
    wiring = Wiring(context := gather(open_context(options)), KIND.terms)
    scripts = {each.row["name"]: each for each in wiring.scripts}
    if name not in scripts:
        raise Refusal(error("unknown-hook", f"there is no hook {quoted_name(name)}", suggestion(name, scripts)))
    refuse_on_errors(
        each for each in (*context.source.diagnostics, *wiring.diagnostics) if each.code != "unenforced-policy"
    )
    hook, cwd = scripts[name].row, os.getcwd()
    sample: Json = {"session_id": "test", "cwd": cwd, "transcript_path": ""}
    if hook["event"].endswith("_tool"):
        subject, text = call or (hook.get("tools", ["shell"])[0], None)
        tool, key, usual = _SAMPLES.get(subject) or (f"mcp__{subject.replace('*', 'x').replace('/', '__')}", "text", "")
        sample |= {"tool_name": tool, "tool_input": {key: text or usual}}
        sample |= {"tool_response": {"stdout": "hello"}} if hook["event"] == "after_tool" else {}
    sample |= {"prompt": {"prompt": "Hello."}, "session_start": {"source": "startup"}}.get(hook["event"], {})
    try:
        event, verdict = Event(hook["event"], "test", sample | payload, {"tools": {}}), Verdict()
    except ValueError as problem:
        raise Refusal(
            error("bad-payload", f"the payload cannot be used: {problem}", "Give `tool_name` and `tool_input`.")
        ) from None
    if is_run := is_called(hook, event.payload):
        run_scripts([(hook, event.payload)], event, str(context.workspace.places.project or top_of(cwd)), verdict)
    said = "blocks" if verdict.blocks else "asks" if verdict.asks else "approves" if verdict.approves else "goes on"
    texts = {"reasons": [*verdict.blocks, *verdict.asks], "context": verdict.context, "notes": verdict.notes}
    return {
        "payload": {key: value for key, value in event.payload.items() if key != "native"},
        "verdict": said if is_run else "not called",
        **{key: list(map(mask_text, some)) for key, some in texts.items()},
        "arguments": verdict.arguments,
    }


def run(words: list[str]) -> None:
    main(words, applied_bundle)


def applied_bundle(options: dict[str, str], start: str) -> bytes | None:
    """For `hook run`, where its own quick look finds none: in a worktree, or with -f or --home."""
    from .serving import borrowed_bundle, bundle_path

    home = Path(options["--home"]) if "--home" in options else None
    name = options.get("--project")
    folders = (Path(start), *Path(start).parents) if name else ()
    manifest = (
        Path(options["-f"])
        if "-f" in options
        else next((f / str(name) for f in folders if (f / str(name)).exists()), None)
    )
    if name and manifest is None:
        return None
    if (path := bundle_path(manifest, home, options.get("--launcher"))).exists():
        return path.read_bytes()
    return bundle.dump() if (bundle := borrowed_bundle(manifest, home)) else None
