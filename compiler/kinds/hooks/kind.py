"""Hooks as a kind. Every plan asks it, so the rest is imported only if there is something to do."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ...engine.claims import Desired, Terms, Wanted
from ...engine.plan import Plan
from ..kind import Context, Gathered, Kind

if TYPE_CHECKING:
    from ...importing.importer import Importer
    from ...importing.search import Search


class Hooks(Kind):
    terms = Terms("hooks", "hook", keeping="this, say the same in `hooks` or `policies`")
    undelivered = frozenset({"no-such-event", "unenforced-policy", "ask-blocks"})

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        manifest, owns = context.source.manifest, context.workspace.owns
        had_some = any(entry.kind == self.terms.kind for file in owns.files for entry in file.entries)
        watches = manifest.breakers is not None and manifest.breakers.builtin_tools
        if not (
            manifest.hooks or context.given("hooks") or had_some or watches or any(p.subject for p in manifest.policies)
        ):
            return Wanted()
        from .wiring import Wiring

        return Wiring(context, self.terms).wanted()

    def review(self, context: Context, desired: Desired, plan: Plan) -> Plan:
        if not desired.by_kind[self.terms.kind].claims:
            return plan
        from .consent import what_to_approve

        return replace(plan, diagnostics=(*plan.diagnostics, *what_to_approve(context, desired, plan, self.terms)))

    def found(self, search: "Search") -> "Importer":
        from .importer import HookImporter

        return HookImporter(search)


KIND = Hooks()
