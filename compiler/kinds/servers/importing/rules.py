"""The agents' own deny and ask rules as policies, wherever that leaves the next plan as it is."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from .....schema.diagnostics import Refusal
from .....schema.loading.loader import ManifestSource
from .....schema.manifest.safety import Policy
from .....schema.secrets import mask_text
from .....schema.values import Value, lookup, same
from .....targets.servers.native_rules import Policies, policies_of
from ....engine.observe import snapshot
from ....importing.findings import Findings, ImportedPolicy, LeftAlone
from ....importing.search import Search, with_sections
from ....workspace.host import real
from ....workspace.workspace import Workspace
from ..remarks.behind_gateway import is_looser, native_rules
from ..resolve import Resolution, resolve
from .candidates import Candidate

_Rule = tuple[str, str, str]
"""Server, tool and access."""

_LATER = "It stays a rule of the agent. With `gateway: {}`, `agentform plan` prints the policy to add."


def import_rules(source: ManifestSource, search: Search, taken: Sequence[Candidate]) -> list[dict[str, Value]]:
    """The policies to add to `source`, which already has the imported servers."""
    workspace, profile, findings = search.workspace, search.profile, search.findings
    holders = _native(workspace, taken, findings)
    policies = list(source.manifest.policies)
    added: list[dict[str, Value]] = []
    # The last match wins, so denials come last.
    for (server, tool, access), agents in sorted(holders.items(), key=lambda item: item[0][2] == "deny"):
        if server not in source.manifest.servers:
            continue
        alone = with_sections(source, servers={server: source.manifest.servers[server]}, policies=policies)
        before = resolve(alone, workspace.machine, profile)
        if not is_looser(before.bundle.policies, server, tool, access):
            continue
        policy = {"match": f"{server}/{tool}", "access": access}
        try:
            extended = [*policies, Policy.model_validate(policy)]
            after = resolve(with_sections(alone, policies=extended), workspace.machine, profile)
            obstacle = _loosening(before.bundle.policies, after.bundle.policies, server) or _change(before, after)
        except (ValidationError, Refusal):
            extended, after, obstacle = policies, before, "it cannot be checked as a policy"
        if obstacle:
            name = mask_text(f"{access} {server}/{tool}")
            findings.left.append(LeftAlone("rule", name, ", ".join(agents), obstacle, _LATER))
            continue
        policies = extended
        added.append(policy)
        others = [each.agent.id for each in after.routed if each.agent.id not in agents]
        findings.policies.append(ImportedPolicy(policy["match"], access, agents, others))
    return added


def _native(workspace: Workspace, taken: Sequence[Candidate], findings: Findings) -> dict[_Rule, list[str]]:
    holders: dict[_Rule, list[str]] = {}
    for each in taken:
        agent = each.file.agent
        if each.file.servers is not None:
            continue
        try:
            rules = list(native_rules(agent, each.name, _rule_document(workspace, each)))
        except Refusal as refusal:
            unread = (replace(problem, severity="warning") for problem in refusal.diagnostics)
            findings.diagnostics += [problem for problem in unread if problem not in findings.diagnostics]
            continue
        allow_list = (*each.path, agent.mcp.permissions.allow_list)
        if any(path == allow_list for path, _, _ in rules):
            reason = "as policies, a list of the only tools allowed would need a wrapper"
            findings.left.append(LeftAlone("rule", f"{each.name}.{allow_list[-1]}", agent.id, reason, _LATER))
        for path, tool, access in rules:
            if path != allow_list:
                holders.setdefault((each.name, tool, access), []).append(agent.id)
    return holders


def _rule_document(workspace: Workspace, candidate: Candidate) -> Value:
    file, project = candidate.file, workspace.places.project
    permissions = file.agent.mcp.permissions
    if not file.is_live or permissions.user_file is None or permissions.project_file is None:
        return file.snapshot.document.value
    path = permissions.user_file(workspace.machine) if project is None else project / permissions.project_file
    return snapshot(real(path), file.agent.mcp.format).document.value


def _loosening(before: Policies, after: Policies, server: str) -> str | None:
    for _, tool, policy in policies_of(before, server):
        access = policy.get("access")
        if access and is_looser(after, server, tool, access) and not is_looser(before, server, tool, access):
            return f"as a policy it would override the stricter one for `{policy['match']}`"
    return None


def _change(before: Resolution, after: Resolution) -> str | None:
    """Why the plan would differ with the policy, if it would."""
    known = {each.message for each in before.diagnostics}
    if news := [each for each in after.diagnostics if each.severity == "error" and each.message not in known]:
        return f"as a policy it would fail, since {news[0].message}"
    routes = {each.agent.id: each.route for each in before.routed}
    if moved := [each.agent.id for each in after.routed if routes.get(each.agent.id) != each.route]:
        return f"as a policy it would put the server behind a wrapper in {', '.join(moved)}"
    claimed = {(target.path, claim.path): claim.fields for target in before.targets for claim in target.claims}
    for target in after.targets:
        for claim in target.claims:
            for field, value in claim.fields.items():
                if field in claimed.get((target.path, claim.path), ()):
                    continue
                if not same(
                    lookup(snapshot(real(target.path), target.format).document.value, claim.path + field), value
                ):
                    return f"as a policy it would add a rule to {target.agent.id}"
    return None
