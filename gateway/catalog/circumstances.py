"""What a server's lists can depend on, beyond its settings. A list is reused only while all of it is the same."""

import os
from contextlib import suppress

from ..bundle import PROJECT_VARIABLE, Bundle, ServerSpec, fingerprint


def circumstances(spec: ServerSpec, bundle: Bundle, client: object) -> str:
    """`client` is what the server learns of its client. Only a digest is kept, since variables hold secrets."""
    here = ""
    with suppress(OSError):  # The folder was deleted.
        here = os.getcwd()
    variables = {name: os.environ.get(name, "") for name in spec.references}
    if PROJECT_VARIABLE in variables or PROJECT_VARIABLE in repr(spec.env_from):
        project = os.environ.get(PROJECT_VARIABLE, "")
        variables[PROJECT_VARIABLE] = project if os.path.isdir(project) else here
    folder = None if spec.url else os.path.join(here, spec.cwd or "")
    # Logins belong to a manifest, and `env_from` runs in its folder.
    manifest = bundle.manifest if spec.may_log_in or spec.env_from else None
    return fingerprint([folder, manifest, variables, client])[:16]
