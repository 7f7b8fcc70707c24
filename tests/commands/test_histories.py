"""Random histories of manifest edits, hand edits, applies and rollbacks, with the compiler in-process."""

import json
import os
import random

import pytest

from agentform.compiler.apply.session import writing
from agentform.compiler.apply.transaction import execute
from agentform.compiler.commands.planner import plan_apply, plan_destroy
from agentform.compiler.commands.rollback import plan_rollback
from agentform.compiler.report.document import describe
from agentform.compiler.workspace.host import Options
from agentform.schema.diagnostics import Refusal
from support.configs import CURSOR, rewriting, servers

NAMES = ["a", "b", "c"]
OPTIONS = Options()
# Seed 192 changes the transport of an adopted entry whose `env` holds both our keys and the user's.
SEEDS = sorted({192, *range(int(os.environ.get("AGENTFORM_TEST_SEEDS", "40")))})


def random_server(rng):
    keys = {key: rng.choice("xy") for key in rng.sample(["K", "L", "M"], rng.randrange(3))}
    if rng.random() < 0.25:
        return {"url": "https://a.example/mcp"} | ({"headers": keys} if keys else {})
    return {"command": rng.choice("xy")} | ({"env": keys} if keys else {}) | rng.choice([{}, {"args": ["1"]}])


def carry_out(make_plan, *, may_refuse=()):
    try:
        with writing(OPTIONS, make_plan, pytest.fail) as plan:
            describe(plan, diff=True)
            return execute(plan) if plan.has_work else None
    except Refusal as refusal:
        if not {each.code for each in refusal.diagnostics if each.severity == "error"} <= set(may_refuse):
            raise
        return False


class History:
    def __init__(self, box, seed):
        self.box, self.rng = box, random.Random(seed)
        self.scope = self.rng.choice(["user", "project"])
        self.path = (box.home if self.scope == "user" else box.folder) / CURSOR
        self.users = {name: random_server(self.rng) | {"note": name} for name in self.rng.sample(NAMES, 2)}
        self.foreign = {"counter": 0, "mcpServers": {"foreign": {"command": "theirs"}}}
        box.write(self.path, json.dumps({"counter": 0, "mcpServers": self.foreign["mcpServers"] | self.users}))
        self.wanted = {}
        self.edited_by_hand = set()
        self.edit_manifest()

    def edit_manifest(self):
        for name in self.rng.sample(NAMES, 2):
            users = {key: value for key, value in self.users.get(name, {}).items() if key != "note"}
            self.wanted[name] = self.rng.choice([None, users, random_server(self.rng), random_server(self.rng)])
        wanted = {name: server for name, server in self.wanted.items() if server}
        self.box.manifest({"scope": self.scope, "agents": ["cursor"], "servers": wanted})

    def edit_by_hand(self):
        self.edited_by_hand.add(name := self.rng.choice(NAMES))
        with rewriting(self.box, self.path) as config:
            entries = config["mcpServers"]
            entries[name] = entries.get(name, {}) | self.rng.choice([random_server(self.rng), {"env": []}, {"x": 1}])
            if self.rng.random() < 0.3:
                del entries[name]

    def agent_rewrites(self):
        with rewriting(self.box, self.path) as config:
            config["counter"] = self.foreign["counter"] = config["counter"] + 1

    def apply(self):
        before, force = servers(self.box, self.path), self.rng.random() < 0.7
        generation = carry_out(lambda: plan_apply(OPTIONS, force=force), may_refuse=() if force else ["conflict"])
        if generation is False:
            assert servers(self.box, self.path) == before
            return
        assert not plan_apply(OPTIONS).has_work
        self.perhaps_take_back(generation, before)

    def perhaps_take_back(self, generation, before):
        if generation and self.rng.random() < 0.3:
            self.agent_rewrites()
            carry_out(lambda: plan_rollback(OPTIONS))
            assert servers(self.box, self.path) == before

    def rollback(self):
        carry_out(lambda: plan_rollback(OPTIONS), may_refuse=["no-history", "conflict"])

    def destroy(self):
        before = servers(self.box, self.path)
        generation = carry_out(lambda: plan_destroy(OPTIONS))
        after = servers(self.box, self.path)
        for name in set(NAMES) - self.edited_by_hand:
            assert after.get(name) == self.users.get(name)
        self.perhaps_take_back(generation, before)

    def check_foreign_values(self):
        config = json.loads(self.box.read(self.path))
        config["mcpServers"] = {name: entry for name, entry in config["mcpServers"].items() if name not in NAMES}
        assert config == self.foreign


@pytest.mark.parametrize("seed", SEEDS)
def test_apply_converges_and_destroy_leaves_the_users_values(box, seed, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    history = History(box, seed)
    steps = [history.edit_by_hand, history.agent_rewrites, history.rollback, history.destroy]
    steps += [history.edit_manifest] * 3 + [history.apply] * 4
    for step in [*history.rng.choices(steps, k=25), history.destroy]:
        print(step.__name__, history.wanted, servers(box, history.path))
        step()
        history.check_foreign_values()
