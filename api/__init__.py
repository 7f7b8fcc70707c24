"""agentform from Python: `apply(plan(load()))`. Nothing here prints, asks or exits.

Only the names in `__all__` are promised. The modules here are the operations behind the commands, and may change in
any release. Each is imported when it is first named, so that a command loads only what it uses.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["Applied", "Diagnostic", "Error", "Manifest", "Plan", "Report", "apply", "load", "plan"]

if TYPE_CHECKING:
    from ..compiler.report.shapes import Report
    from . import auth as auth
    from . import editing as editing
    from . import health as health
    from . import hooks as hooks
    from . import lock as lock
    from . import models as models
    from . import plugins as plugins
    from . import probe as probe
    from . import reading as reading
    from . import serving as serving
    from . import skills as skills
    from . import stats as stats
    from . import writing as writing
    from ._promised import Applied, Diagnostic, Error, Manifest, Plan, apply, load, plan
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module("._promised", __name__), name)
        if name.isidentifier() and find_spec(f".{name}", __name__):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
