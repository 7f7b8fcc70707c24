"""What an edit of the manifest did."""

from typing import TYPE_CHECKING

from .terminal import note, print_diagnostics, print_document

if TYPE_CHECKING:
    from ...api.editing import Edited

APPLY_NEXT = "Run `agentform apply` to pass this on to the agents."


def print_edit(edit: "Edited", verb: str, subject: str, as_json: bool, next_step: str = APPLY_NEXT) -> None:
    from ...schema.secrets import mask_text

    if as_json:
        variables = [{"name": name, "replaces": place} for name, place in edit.exports.items()]
        print_document(edit.warnings, manifest=str(edit.path), changed=edit.changed, export=variables)
        return
    print_diagnostics(edit.warnings)
    if edit.changed:
        note((verb, "green"), f" {mask_text(subject)} in {edit.path.name}. {next_step}")
    else:
        note(f"Nothing to change: {edit.path.name} already says so.")
    for name, place in edit.exports.items():
        note(f"The secret in {place} was not saved: ${{{name}}} stands for it. Run `export {name}=...`.")
