"""Warnings about many prompts at once, so that fifty files make one."""

from ....schema.diagnostics import Diagnostic, warning
from ....schema.loading.loader import ManifestSource
from ...report.wording import first_few
from .sources import Sourced

_LISTED = 5


class Remarks:
    def __init__(self, source: ManifestSource, noun: str) -> None:
        self._source, self._noun = source, noun
        self._about: dict[tuple[str, str, str], dict[str, Sourced]] = {}
        self._losses: dict[str, dict[str, list[Sourced]]] = {}

    def add(self, each: Sourced, code: str, message: str, remedy: str) -> None:
        """`{}` in the message stands for the prompts."""
        self._about.setdefault((code, message, remedy), {})[each.prompt.name] = each

    def lost(self, each: Sourced, agent: str, what: str) -> None:
        self._losses.setdefault(agent, {}).setdefault(what, []).append(each)

    def diagnostics(self) -> list[Diagnostic]:
        return [
            warning(code, message.replace("{}", self._named(list(about))), remedy, self._source.locate(*first.keys))
            for (code, message, remedy), about in self._about.items()
            for first in [next(iter(about.values()))]
        ]

    def losses(self) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        for agent, losses in self._losses.items():
            parts = [f"{what} ({first_few([each.prompt.name for each in of], 3)})" for what, of in losses.items()]
            message = f"{agent} does not get this of the {self._noun}s: {'; '.join(parts)}"
            remedy = f"Where it has a key of its own for that, give it as `extra: {{{agent}: {{KEY: VALUE}}}}`."
            found.append(
                warning(
                    f"{self._noun}-loss", message, remedy, self._source.locate(*next(iter(losses.values()))[0].keys)
                )
            )
        return found

    def _named(self, names: list[str]) -> str:
        return f"the {self._noun}{'s' * (len(names) > 1)} {first_few([f'`{name}`' for name in names], _LISTED)}"
