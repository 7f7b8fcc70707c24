"""The manifest's hooks and policies as the runtime reads them."""

import os
import re
from collections.abc import Iterator

from ....schema.diagnostics import Diagnostic
from ....schema.frozen import frozen
from ....schema.manifest.hooks import Hook
from ....schema.references import EnvRef
from ....schema.secrets import mask_text
from ....schema.values import Value
from ....targets.runtime.bundling import PROJECT_VARIABLE
from ...engine.claims import Keys
from ...workspace.variables import Variables
from ..filling import Filler, own_paths
from ..kind import Context

_SCRIPT = re.compile(r"""(["']?)((?:\.\.?|~)[/\\].*?)\1(?:\s+|$)""")


@frozen
class Script:
    keys: Keys
    row: dict[str, Value]
    """`name`, `event`, `line` and `timeout`; and some of `program`, `tools`, `matcher`, `agents` and `env`."""


def scripts_and_policies(context: Context) -> tuple[list[Script], list[dict[str, Value]], list[Diagnostic]]:
    source = context.source
    paths = {**own_paths(source, context.machine), "project": EnvRef(PROJECT_VARIABLE)}
    filler = Filler(source, Variables(source.manifest, context.profile, paths))
    scripts = [_script(context, filler, name, hook) for name, hook in source.manifest.hooks.items()]
    return [*scripts, *context.given("hooks")], list(_policies(filler)), filler.problems


def _script(context: Context, filler: Filler, name: str, hook: Hook) -> Script:
    keys = ("hooks", name)
    # The shell fills in what is left: the environment references.
    line = "".join(map(str, filler.text(hook.run, (*keys, "run")))).strip()
    row: dict[str, Value] = {"name": name, "event": hook.event, "line": line, "timeout": hook.timeout}
    if mask_text(line) != line:
        remedy = "Keep it in an environment variable, and write ${NAME} here."
        filler.fail((*keys, "run"), "literal-secret", f"the hook `{name}` seems to hold a secret", remedy)
    if script := _SCRIPT.match(line):
        start = context.machine.home if script[2][0] == "~" else context.source.path.parent
        program = os.path.normpath(start / script[2].replace("\\", "/").removeprefix("~/"))
        row |= {"program": program, "line": line[script.end() :]}
        if script[2][0] != "~" and not os.path.isfile(program):
            remedy = "Create it, or correct the path, which starts at the manifest's folder."
            filler.fail((*keys, "run"), "no-script", f"there is no file {script[2]}", remedy)
        elif os.path.isfile(program) and not os.access(program, os.X_OK):
            filler.fail((*keys, "run"), "no-script", f"{script[2]} may not be run", f"Run `chmod +x {script[2]}`.")
    return Script(keys, row | {key: given for key in ("tools", "agents") if (given := getattr(hook, key))})


def _policies(filler: Filler) -> Iterator[dict[str, Value]]:
    for index, policy in enumerate(filler.source.manifest.policies):
        if (subject := policy.subject) is None:
            continue
        keys, given = ("policies", index, subject), getattr(policy, subject)
        parts = filler.text(given, keys)
        pattern = "".join(map(str, parts))
        if keys in filler.varying or any(isinstance(part, EnvRef) for part in parts):
            remedy = "Write `~/` for the home, or a path from the project's top. `$${` is a literal `${`."
            filler.fail(
                keys, "not-portable", "a policy must be the same on every machine and under every profile", remedy
            )
        elif mask_text(pattern) != pattern:
            filler.fail(keys, "literal-secret", "this policy seems to hold a secret", "Put `*` in its place.")
        settings = policy.model_dump(include={"access", "auto_approve", "agents"}, exclude_none=True)
        yield {
            "index": index,
            "subject": subject,
            "pattern": " ".join(pattern.split()) if subject == "shell" else pattern,
            **settings,
        }
