"""A manifest's strings in one agent's reference syntax."""

import re
from collections.abc import Collection

from ...schema.references import EnvRef, Text
from ..spec.dialect import Dialect
from ..spec.machine import OperatingSystem
from .problems import LEAVE_OUT, Field, Problem
from .server import Scope


class Speller:
    """Spells the strings of one entry, and gathers their problems and the variables that the entry must list."""

    def __init__(
        self,
        dialect: Dialect,
        os: OperatingSystem,
        problems: list[Problem],
        known_names: Collection[str],
        scope: Scope = "user",
    ) -> None:
        self._dialect = dialect
        self._os = os
        self._scope = scope
        self._problems = problems
        self._known_names = known_names
        self.listed: list[str] = []

    def expands_in(self, field: Field) -> bool:
        references = self._dialect.references
        return references is not None and field[0] in references.places

    def spell(self, text: Text, field: Field) -> str:
        spelled = ""
        reference_spans: set[tuple[int, int]] = set()
        for part in text:
            start = len(spelled)
            spelled += part if isinstance(part, str) else self._reference(part, field)
            if isinstance(part, EnvRef):
                reference_spans.add((start, len(spelled)))
        # Native keys may use the agent's own syntax on purpose.
        if field[0] != "extra" and (
            self._would_expand_literal(spelled, reference_spans, field) or self._second_pass_alters(text, field)
        ):
            self._refuse(
                field,
                "it would replace part of the literal text as if it were a variable, and has no way to escape that",
                f"If a variable is meant, write ${{NAME}}. Otherwise move the text into a script, or {LEAVE_OUT}.",
            )
        return spelled

    def forward(self, reference: EnvRef, field: Field) -> None:
        """List a variable in the entry, for the agent to look up."""
        forwarding = self._dialect.forwarding
        if reference.default is not None:
            self.refuse_default(reference, field)
        elif forwarding is not None and forwarding.upper_case_only and reference.name != reference.name.upper():
            self._refuse(field, "it looks variables up in upper case only", f"Use {reference.name.upper()}.")
        elif reference.name.upper() in self._dialect.discarded_env:
            self._refuse(field, f"it discards the variable {reference.name}", f"Use another variable, or {LEAVE_OUT}.")
        elif reference.name not in self.listed:
            self.listed.append(reference.name)

    def refuse_default(self, reference: EnvRef, field: Field) -> None:
        self._refuse(
            field,
            "its references cannot have a default",
            f"Write ${{{reference.name}}} and set the variable, use `vars` for a fixed value, or {LEAVE_OUT}.",
        )

    def _reference(self, reference: EnvRef, field: Field) -> str:
        references = self._dialect.references
        if references is None or not self.expands_in(field):
            self._refuse_reference(field)
            return ""
        if references.user_scope_only and self._scope == "project":
            reason = "it drops every server of a project's file that refers to a variable"
            self._refuse(field, reason, f"Declare the server in user scope, or {LEAVE_OUT}.")
        elif references.listed_only:
            self.forward(reference, field)
        elif reference.default is not None and references.form_with_default is None:
            self.refuse_default(reference, field)
        withheld = references.withheld + (references.withheld_from_remote if field[0] in ("url", "headers") else ())
        if reference.name.upper() in withheld:
            self._refuse(
                field,
                f"it keeps the value of {reference.name} from this kind of server",
                f"Give the server a credential of its own, in another variable, or {LEAVE_OUT}.",
            )
        if reference.default is None or references.form_with_default is None:
            return references.form.replace("NAME", reference.name)
        before, after = references.form_with_default.split("DEFAULT")
        return before.replace("NAME", reference.name) + reference.default + after

    def _would_expand_literal(self, spelled: str, reference_spans: set[tuple[int, int]], field: Field) -> bool:
        references = self._dialect.references
        if references is None or not self.expands_in(field):
            return False
        # The whole string is searched, since literal text and a reference can together form something else.
        return any(
            match.span() not in reference_spans
            and (not references.listed_only or match[match.lastindex or 0] in self._known_names)
            for match in re.finditer(references.expanded, spelled)
        )

    def _second_pass_alters(self, text: Text, field: Field) -> bool:
        references = self._dialect.references
        if references is None or (again := references.second_pass) is None or field[0] not in again.places:
            return False
        pattern = f"{again.changes}|{again.on_windows}" if self._os == "windows" else again.changes
        return any(re.search(pattern, part if isinstance(part, str) else part.default or "") for part in text)

    def _refuse_reference(self, field: Field) -> None:
        if self._dialect.forwarding is None and self._dialect.references is None:
            reason = "it has no way to refer to an environment variable"
            way = "" if field[0] in ("url", "headers") else "start the server from a script that reads it, or "
        else:
            reason, way = "it does not read environment variables there", "pass it through `env` or `headers`, or "
        self._refuse(field, reason, f"Use `vars` if the value is no secret; otherwise {way}{LEAVE_OUT}.")

    def _refuse(self, field: Field, reason: str, remedy: str) -> None:
        if (problem := Problem(field, reason, remedy)) not in self._problems:
            self._problems.append(problem)
