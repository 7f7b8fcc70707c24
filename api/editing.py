"""What the commands that edit the manifest share: open it, check the edit, save it, and report."""

from collections.abc import Mapping

from ..cli.views.terminal import note, print_diagnostics, print_json
from ..compiler.apply import outputs
from ..compiler.commands.editing.checks import check_edit
from ..compiler.editing.manifest_text import ManifestText
from ..compiler.report.document import REPORT_VERSION, describe_diagnostics
from ..compiler.workspace.host import ADMIN_MARKER, Options, cache_folder, find_manifest, gateway_folder, this_machine
from ..compiler.workspace.workspace import choose_profile
from ..gateway.bundle import BUNDLE_FILE
from ..schema.diagnostics import Diagnostic, Refusal, error
from ..schema.frozen import frozen
from ..schema.loading.loader import ManifestSource, load_manifest
from ..schema.secrets import mask_text
from ..targets.spec.machine import Machine


@frozen
class Editor:
    source: ManifestSource
    text: ManifestText
    machine: Machine
    as_json: bool
    from_gateway: bool

    @classmethod
    def open(cls, options: Options, as_json: bool, from_gateway: bool = False) -> "Editor":
        machine = this_machine(options.home)
        source = load_manifest(find_manifest(options.manifest, machine))
        choose_profile(source, options.profile, None)
        return cls(source, ManifestText.of(source), machine, as_json, from_gateway)

    def save(self, edited: ManifestText, verb: str, subject: str, exports: Mapping[str, str] | None = None) -> None:
        changed = edited.document.text != self.text.document.text
        warnings = check_edit(self.source, edited, self.machine) if changed else []
        if changed:
            if self.from_gateway:
                self._mark()
            outputs.replace(edited.path, edited.original, edited.encode())
        self._report(edited, warnings, verb, subject, exports)

    def forget(self, edited: ManifestText, name: str, options: Options) -> None:
        from ..cli.commands.writing import report_recovery
        from ..compiler.apply.session import writing
        from ..compiler.apply.transaction import execute
        from ..compiler.commands.editing.forgetting import plan_forget

        warnings = check_edit(self.source, edited, self.machine)
        with writing(options, lambda: plan_forget(options, name, edited), report_recovery) as plan:
            if plan.record.owns == plan.workspace.owns:
                outputs.replace(edited.path, edited.original, edited.encode())
            else:
                execute(plan)
        self._report(
            edited, warnings, "Forgot", name, next_step="Its entries stay in the agents' files, and are yours."
        )

    def carry_usage_over(self, name: str, new_name: str) -> None:
        from ..gateway.monitoring.usage import rename_usage

        try:
            rename_usage(cache_folder(self.machine), str(self.source.path), name, new_name)
        except OSError as problem:
            note(f"The usage counts stay under the old name: {problem.strerror or problem}.")

    def _report(
        self,
        edited: ManifestText,
        warnings: list[Diagnostic],
        verb: str,
        subject: str,
        exports: Mapping[str, str] | None = None,
        next_step: str = "Run `agentform apply` to pass this on to the agents.",
    ) -> None:
        changed = edited.document.text != self.text.document.text
        if self.as_json:
            variables = [{"name": name, "replaces": place} for name, place in (exports or {}).items()]
            facts = {"manifest": str(edited.path), "changed": changed, "export": variables}
            print_json({"version": REPORT_VERSION, **facts, "diagnostics": describe_diagnostics(warnings)})
            return
        print_diagnostics(warnings)
        if changed:
            note((verb, "green"), f" {mask_text(subject)} in {edited.path.name}. {next_step}")
        else:
            note(f"Nothing to change: {edited.path.name} already says so.")
        for name, place in (exports or {}).items():
            note(f"The secret in {place} was not saved: ${{{name}}} stands for it. Run `export {name}=...`.")

    def _mark(self) -> None:
        """Before the edit, so that no watcher can see the edit without the marker."""
        folder = gateway_folder(self.machine, self.source.path)
        if not (folder / BUNDLE_FILE).is_file():
            message = "this manifest's applied state was not found, so a model may not edit it"
            raise Refusal(error("not-applied", message, "Run `agentform apply`, and start the agent again."))
        if not (folder / ADMIN_MARKER).exists():
            outputs.create(folder / ADMIN_MARKER, "A model has edited the manifest since the last apply.\n")
