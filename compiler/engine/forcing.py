"""What `--force` and `--overwrite RESOURCE` allow a plan to write over."""

from collections.abc import Collection, Sequence

from ...schema.diagnostics import Diagnostic, error, suggestion
from ...schema.frozen import frozen


@frozen
class Forcing:
    everything: bool = False
    named: Sequence[str] = ()
    """As the user typed them: `KIND/NAME` or `NAME`."""

    def covers(self, resource: str) -> bool:
        """`resource` is `KIND/NAME`, with the kind as the manifest's key."""
        return self.everything or any(_names(given, resource) for given in self.named)

    def covers_skill(self, name: str) -> bool:
        return self.covers(f"skills/{name}")

    def problems(self, resources: Collection[str]) -> list[Diagnostic]:
        """A name must stand for exactly one resource, or a slip would overwrite nothing, or too much."""
        found: list[Diagnostic] = []
        for given in self.named:
            meant = sorted({resource for resource in resources if _names(given, resource)})
            if not meant:
                known = resources if "/" in given else [each.partition("/")[2] or each for each in resources]
                found.append(error("unknown-resource", f"the manifest has no `{given}`", suggestion(given, known)))
            elif len(meant) > 1:
                remedy = f"Name one of them: {' or '.join(meant)}."
                found.append(error("ambiguous-resource", f"`{given}` names {len(meant)} resources", remedy))
        return found


NO_FORCING = Forcing()


def _names(given: str, resource: str) -> bool:
    kind, _, name = resource.partition("/")
    return given in (resource, name or kind, f"{kind.removesuffix('s')}/{name}")
