"""Every installed agent of the manifest, side by side."""

import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...compiler.commands.holdings import Holding, holdings
from ...compiler.commands.planner import plan_with_context
from ...compiler.workspace.host import Options, cache_folder
from ...gateway.core.private_files import make_private_folder
from ...schema.diagnostics import Refusal, error, suggestion
from ...targets.formats.syntax import FormatError
from ...targets.spec.agent import Agent
from ..context.tokens import best_tokenizer
from .findings import Json, findings, last_words
from .sessions import Interview


class Verification:
    def __init__(self, options: Options, names: Sequence[str]) -> None:
        self.context, self.plan = plan_with_context(options)
        listed, machine = self.context.agents, self.context.machine
        if unknown := next((name for name in names if name not in listed), None):
            raise Refusal(error("unknown-agent", f"the manifest has no agent `{unknown}`", suggestion(unknown, listed)))
        self.agents = [listed[name] for name in dict.fromkeys(names or listed)]
        self.programs = {
            agent.id: program
            for agent in self.agents
            if agent.asking and (program := next(filter(None, map(shutil.which, agent.commands)), None))
        }
        self._held, self._stop = holdings(self.context, self.plan), threading.Event()
        self._env = dict(os.environ)
        if options.home is not None:  # Nothing may lead the agents back to the real home.
            kept = ("PATH", "LANG", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "TMPDIR")
            self._env = {name: os.environ[name] for name in kept if name in os.environ}
            self._env |= dict.fromkeys(("HOME", "USERPROFILE"), str(machine.home))

    def run(self, timeout: float, waiting: Callable[[Sequence[str]], None]) -> Json:
        pending = list(self.programs)

        def ask(agent: Agent) -> Json:
            try:
                return {"agent": agent.id, **self._ask(agent, timeout)}
            finally:
                pending[:] = [name for name in pending if name != agent.id]
                waiting(pending)

        waiting(pending)
        with ThreadPoolExecutor(max(len(self.agents), 1)) as pool:
            try:
                rows = list(pool.map(ask, self.agents))
            finally:
                self._stop.set()
        verdicts = [each["verdict"] for row in rows for each in row["resources"]]
        summary = {
            verdict.replace(" ", "_"): verdicts.count(verdict) for verdict in ("loaded", "missing", "not checkable")
        }
        return {"agents": rows, "summary": summary | {"failed": sum(row["state"] == "failed" for row in rows)}}

    def _ask(self, agent: Agent, timeout: float) -> Json:
        row: Json = {"state": "skipped", "reason": None, "seconds": None, "request": None, "resources": []}
        if agent.asking is None or agent.id not in self.programs:
            return row | {"reason": "it is not on PATH" if agent.asking else "agentform knows no way to ask it"}
        held: list[Holding] = [each for each in self._held if each.agent == agent.id]
        gateway, project = self.plan.setups[0].desired.bundle.name, self.context.workspace.places.project
        applied = (each for each in held if each.kind == "servers" and each.state == "ok")
        servers = list(dict.fromkeys(gateway if each.route == "gateway" else each.name for each in applied))
        started = time.monotonic()
        interview = Interview(
            self.programs[agent.id],
            agent.asking,
            self.context.machine,
            project or self._empty_folder(),
            self._env,
            started + timeout,
            self._stop,
        )
        try:
            seen = interview.hold(servers, is_scratch=project is None)
        except OSError as problem:
            return row | {"state": "failed", "reason": f"it cannot be started: {problem.strerror}"}
        except FormatError as problem:
            return row | {"state": "failed", "reason": f"its settings cannot be read: {problem}"}
        if agent.asking.requiring:
            seen.failed_servers |= {
                gateway if e.route == "gateway" else e.name for e in held if e.kind == "servers"
            } - set(servers)
        row["seconds"] = round(time.monotonic() - started, 1)
        if project and seen.request is None and agent.asking.distrust and agent.asking.distrust in seen.output:
            reason = "it does not trust this project. Start it here once, and answer yes when it asks."
            return row | {"state": "failed", "reason": reason}
        if seen.request is None and (agent.asking.session is not None or seen.timed_out or not seen.listing):
            what = f"it did not answer within {timeout:g} s" if seen.timed_out else "it ended without asking its model"
            return row | {"state": "failed", "reason": f"{what}. {last_words(seen)}".strip()}
        untrusted = next(
            (
                d.remedy
                for d in self.plan.diagnostics
                if d.code == "untrusted-hook" and d.message.startswith(f"{agent.id} ")
            ),
            None,
        )
        if seen.request is not None:
            text = json.dumps(seen.request, ensure_ascii=False, separators=(",", ":"))
            tokens = best_tokenizer(self.context.machine).count(text)
            row["request"] = {"bytes": len(text.encode(errors="replace")), "estimated_tokens": tokens}
        return row | {
            "state": "asked",
            "resources": list(findings(agent, agent.asking, held, seen, gateway, untrusted)),
        }

    def _empty_folder(self) -> Path:
        """In the current one, an agent without a terminal might run a stranger's project hooks unasked."""
        cache = cache_folder(self.context.machine)
        make_private_folder(cache, cache / "verify")
        return cache / "verify"
