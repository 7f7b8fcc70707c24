"""What a server's lists can depend on, beyond its settings. A list is reused only while all of it is the same."""

import os
from contextlib import suppress

from ..bundle import PROJECT_VARIABLE, ServerSpec, fingerprint


def circumstances(spec: ServerSpec, client: object) -> str:
    """`client` is what the server learns of its client. Only a digest is kept, since variables hold secrets."""
    here = ""
    with suppress(OSError):  # The folder was deleted.
        here = os.getcwd()
    variables = {name: os.environ.get(name, "") for name in spec.references}
    if PROJECT_VARIABLE in variables or PROJECT_VARIABLE in repr(spec.env_from):
        project = os.environ.get(PROJECT_VARIABLE, "")
        variables[PROJECT_VARIABLE] = project if os.path.isdir(project) else here
    # A remote server has no folder, but each name has a login of its own.
    place = spec.name if spec.url else os.path.join(here, spec.cwd or "")
    return fingerprint([place, variables, client])[:16]
