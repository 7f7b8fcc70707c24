"""What the gateways' searches have learned."""

from ...compiler.workspace.host import Options, cache_folder, this_machine
from ...gateway.search.lessons import LESSONS_FILE, forget_all
from ...schema.diagnostics import Location, Refusal, error


def forget(options: Options) -> bool:
    """For every manifest and client, and in running gateways too. Whether there was anything to forget."""
    store = cache_folder(this_machine(options.home)) / LESSONS_FILE
    try:
        return forget_all(store)
    except OSError as problem:
        message = f"what was learned cannot be deleted: {problem.strerror}"
        raise Refusal(error("not-forgotten", message, "Delete this file by hand.", Location(str(store)))) from None
