"""The gateway's core, run inside one `tool` command, with the shell as its client."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

from ...compiler.workspace.host import (
    Options,
    Places,
    cache_folder,
    find_manifest,
    gateway_folder,
    real,
    state_folder,
    this_machine,
)
from ...gateway.bundle import BUNDLE_FILE, BadBundle, Bundle, Rules
from ...gateway.catalog.catalog import TOOLS
from ...gateway.chain.consent import Question
from ...gateway.core.policy import Denied
from ...gateway.core.service import Json
from ...gateway.core.tools import Tool as Tool
from ...gateway.core.tools import ToolError, Withheld
from ...gateway.hub.hub import Hub
from ...gateway.hub.surfaces import CALL, CALL_DESTRUCTIVE, FIND
from ...gateway.wire.rpc import METHOD_NOT_FOUND, RpcError
from ...schema.diagnostics import Diagnostic, Location, Refusal, error, suggestion, warning
from ...targets.spec.machine import Machine
from ..serving import borrowed_bundle

Result = TypeVar("Result")


class Caller(Protocol):
    """Whoever calls a tool. Either question may raise `Refusal`, if nobody is there to answer it."""

    def notify(self, method: str, params: Json) -> None: ...

    async def consent(self, question: Json) -> Json: ...

    async def to(self, question: Json) -> Json: ...


class Shell:
    """Both the client and its one call. It declares no roots, which would replace a server's own folders."""

    modern = False
    log_level = "warning"

    def __init__(self, answers: Caller) -> None:
        self.capabilities: Json = {"elicitation": {"form": {}, "url": {}}}
        self.info: Json = {"name": "agentform-tool", "version": "1"}
        self.unanswered: asyncio.Future[Refusal] = asyncio.get_running_loop().create_future()
        self._answers = answers

    @property
    def client(self) -> "Shell":
        return self

    def notify(self, method: str, params: Json | None = None) -> None:
        self._answers.notify(method, params or {})

    async def ask(self, method: str, params: Json | None = None) -> Json:
        if method != "elicitation/create":
            raise RpcError(METHOD_NOT_FOUND, f"`agentform tool` cannot answer {method}.")
        try:
            if isinstance(params, Question):
                return await self._answers.consent(params)
            return await self._answers.to(params or {})
        except Refusal as refusal:
            if not self.unanswered.done():
                self.unanswered.set_result(refusal)
            if isinstance(params, Question):
                return {"action": "decline"}
            # Given any reply, the server might carry on with its defaults. It waits until the call is cancelled.
            return await asyncio.Future[Json]()


class ToolSession:
    def __init__(self, hub: Hub, shell: Shell) -> None:
        self._hub, self._shell = hub, shell

    async def tools(self, server: str | None) -> tuple[list[Tool], list[Diagnostic]]:
        tools, missing = await self._hub.tools(self._shell, server)
        if missing:
            # An agent can search again later. A command that gave up would stop a slow server each time.
            members = [self._hub.fleet.members[name] for name in missing]
            await asyncio.gather(*(self._hub.listings.refresh(each, TOOLS, self._shell) for each in members))
            tools, still = await self._hub.tools(self._shell, server)
            # For one that failed, the second try only adds a wait, which the next command does not have.
            missing = still | {name: why for name, why in missing.items() if still.get(name, "").startswith(why)}
        remedy = "Fix the server, or its entry in the manifest and run `agentform apply`."
        return tools, [
            error("server-failed", f"the tools of {name} are not known: {_one_line(reason)}", remedy)
            for name, reason in missing.items()
        ]

    async def search(self, query: str, server: str | None) -> tuple[list[Tool], list[Diagnostic]]:
        _, failures = await self.tools(server)
        found, _ = await self._hub.search(query, self._shell, server)
        return found, [warning(each.code, each.message, each.remedy) for each in failures]

    async def resolve(self, name: str) -> Tool:
        return await self._hub.resolve(name, self._shell)

    async def explain(self, name: str) -> tuple[Tool, Json]:
        """The tool, even a denied one, and each setting that a policy decides, with that policy."""
        try:
            tool = await self.resolve(name)
        except Denied as denial:
            server, own_name = denial.server, denial.own_name
            rules = self._hub.fleet.policy.rules(server, own_name)
            tool = Tool(f"{server}__{own_name}", server, {"name": own_name}, bool(rules.destructive), rules)
        return tool, _decisions(tool.rules, self._hub.fleet.bundle)

    async def call(self, name: str, arguments: Json, *, destructive: bool) -> tuple[Tool, Json]:
        try:
            tool = await self.resolve(name)
        except Denied:
            # Through the chain, so that it counts as refused.
            await self._hub.request("tools/call", {"name": CALL, "arguments": {"name": name}}, self._shell)
            raise
        if tool.destructive and not destructive:
            message = f"{tool.name} is destructive, so it was not called"
            raise Refusal(error("destructive", message, "If that is intended, add --destructive."))
        params = {
            "name": CALL_DESTRUCTIVE if tool.destructive else CALL,
            "arguments": {"name": tool.name, "arguments": arguments},
            "_meta": {"progressToken": 1},
        }
        return tool, await self._hub.request("tools/call", params, self._shell)


def run(
    options: Options,
    agent: str | None,
    work: Callable[[ToolSession], Awaitable[Result]],
    answers: Caller,
    output: str | None = None,
) -> Result:
    """Every server that the work starts has stopped when this returns or raises, on Ctrl-C too."""
    bundle, cache = last_applied(options), cache_folder(this_machine(options.home))
    _refuse_unserved_agent(bundle, agent)
    if output is not None:
        bundle = replace(bundle, policies=[*bundle.policies, {"match": "*", "output": output}])

    async def serve() -> Result:
        hub, shell = Hub(bundle, agent, cache, in_shell=True), Shell(answers)
        # The hub is not opened, since that would start every eager server for one command.
        task = asyncio.ensure_future(work(ToolSession(hub, shell)))
        try:
            await asyncio.wait([task, shell.unanswered], return_when=asyncio.FIRST_COMPLETED)
            if shell.unanswered.done():
                raise shell.unanswered.result()
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            await hub.close()

    try:
        return asyncio.run(serve())
    except Denied as denial:
        name = f"{denial.server}__{denial.own_name}"
        remedy = f"`agentform tool show {name}` names the policy. Change it in the manifest, and run `agentform apply`."
        raise Refusal(error("denied", f"a policy denies {name}, so it was not called", remedy)) from None
    except Withheld as withheld:
        raise Refusal(error("withheld", withheld.reason, withheld.remedy)) from None
    except ToolError as problem:
        message = _one_line(str(problem).replace(f"Search with {FIND}.", ""))
        remedy = "`agentform tool list` and `agentform tool search QUERY` give the names."
        raise Refusal(error("no-tool", message, remedy)) from None
    except RpcError as problem:
        message = f"the server replied with error {problem.code}: {_one_line(problem.message)}"
        raise Refusal(error("server-error", message, "`agentform tool show NAME` says what a tool takes.")) from None


def _decisions(rules: Rules, bundle: Bundle) -> Json:
    return {
        setting: {"value": getattr(rules, setting), "policy": index + 1, "match": bundle.policies[index]["match"]}
        for setting, index in rules.deciders.items()
    }


def last_applied(options: Options) -> Bundle:
    machine = this_machine(options.home)
    manifest = find_manifest(options.manifest, machine)
    bundle = _read_bundle(machine, manifest, options.home)
    _refuse_other_profile(machine, manifest, options.profile)
    return bundle


def _read_bundle(machine: Machine, manifest: Path, home: Path | None) -> Bundle:
    path = gateway_folder(machine, manifest) / BUNDLE_FILE
    try:
        return Bundle.parse(path.read_bytes())
    except FileNotFoundError:
        if (borrowed := borrowed_bundle(manifest, home)) is not None:
            return borrowed
        remedy = "Add a server if it has none, and run `agentform apply`. Only what was applied is served."
        problem = error("not-applied", "no server has been applied from this manifest", remedy, Location(str(manifest)))
    except BadBundle as bad:
        problem = error("bad-bundle", "the applied servers cannot be read", str(bad), Location(str(path)))
    raise Refusal(problem)


def _refuse_other_profile(machine: Machine, manifest: Path, asked: str | None) -> None:
    if asked is None:
        return
    from ...compiler.workspace.store import Store

    records = Store(state_folder(machine)).records().values()
    applied = next((r.profile for r in records if real(Places(machine.home).path(r.manifest)) == manifest), None)
    if (applied or "none") != (asked or "none"):
        message = f"the last apply had {f'the profile `{applied}`' if applied else 'no profile'}, not `{asked}`"
        remedy = f"Run `agentform apply --profile {asked or 'none'}` first, or leave --profile out."
        raise Refusal(error("other-profile", message, remedy))


def _refuse_unserved_agent(bundle: Bundle, agent: str | None) -> None:
    served = {name for spec in bundle.servers for name, route in spec.routes.items() if route == "gateway"}
    if agent is not None and agent not in served:
        remedy = suggestion(agent, served) if served else "Leave --agent out, or apply a manifest with `gateway: {}`."
        raise Refusal(error("no-gateway", f"no server reaches `{agent}` through the gateway", remedy))


def _one_line(text: str) -> str:
    return " ".join(text.split())
