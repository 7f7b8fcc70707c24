"""From a registry's entry to a server of the manifest."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ...schema.diagnostics import Diagnostic, Refusal, error, suggestion, warning
from ...schema.secrets import quoted_name
from .registry import Entry, Input, Package, Transport

Asker = Callable[[str, Input], str | None]
"""Gets the name of a required input. None if there is nobody to ask."""

_WORDS = {
    "npm": ("{}@{}", r"(?:@[\w.-]+/)?\w[\w.-]*@\d+\.\d+\.\d+(?:[-+][\w.+-]+)?"),
    "pypi": ("{}=={}", r"\w[\w.-]*==v?\d[\w.!+-]*"),
    "oci": ("{}:{}", r"\w[\w.:/-]*(?::(?!latest$)\w[\w.-]*|@sha256:[0-9a-f]{64})"),
}
"""How a package and its version make one word, and what that must look like to be a pin."""
_RUNNERS = {"npm": ("npx", "-y"), "pypi": ("uvx",), "oci": ("docker", "run", "-i", "--rm")}
_INDEX_OPTIONS = {"npm": "--registry", "pypi": "--index"}
_TRANSPORTS = {"streamable-http": "http", "sse": "sse"}


def forms(entry: Entry) -> dict[str, Package | Transport]:
    """Those that agentform can use, by the names that --via takes."""
    found: dict[str, Package | Transport] = {}
    for package in entry.server.packages:
        if package.registry_type in _WORDS and package.transport.type == "stdio":
            found.setdefault(package.registry_type, package)
    remotes = [each for kind in _TRANSPORTS for each in entry.server.remotes if each.type == kind]
    return found | ({"remote": remotes[0]} if remotes else {})


def pinned_word(entry: Entry, form: Package | Transport) -> str:
    """What names this version in a server: a package with its version, or a URL."""
    if isinstance(form, Transport):
        return form.url
    template, exact = _WORDS[form.registry_type]
    has_tag = form.registry_type == "oci" and re.search(r"[:@][^/]*$|@sha256:", form.identifier)
    word = form.identifier if has_tag else template.format(form.identifier, form.version or entry.server.version)
    if not re.fullmatch(exact, word, re.ASCII):
        message = f"the entry names {quoted_name(word)}, which is no exact version of a package"
        raise Refusal(error("registry-entry", message, "Choose another form with --via, or add the server by hand."))
    return word


def status_warnings(entry: Entry) -> list[Diagnostic]:
    label = f"{entry.server.name} {entry.server.version}"
    if entry.status == "deleted":
        message = f"the registry has deleted {label}, as it does with spam and malware"
        raise Refusal(error("registry-deleted", message, "Choose another server."))
    remedy = "Look for its successor with `agentform server search`."
    return [warning("registry-deprecated", f"{label} is deprecated", remedy)] * (entry.status == "deprecated")


class Translation:
    """`given` holds the user's inputs by name. One without a value becomes a reference to a variable."""

    def __init__(self, entry: Entry, name: str, via: str | None, given: Mapping[str, str | None], ask: Asker) -> None:
        self._entry, self._name, self._given, self._ask = entry, name, dict(given), ask
        self.warnings = status_warnings(entry)
        self.secrets: list[str] = []
        """The variables that the user must set."""
        self.optional: list[str] = []
        """The inputs that were left out."""
        self._seen: list[str] = []
        self._missing: list[Diagnostic] = []
        usable = forms(entry)
        if (form := usable.get(via or next(iter(usable), ""))) is None:
            message = f"{entry.server.name} has no {via or 'npm, PyPI, OCI or remote'} form that agentform can start"
            remedy = f"Use --via {' or '.join(usable)}." if usable else "Add it by hand, as its own docs say."
            raise Refusal(error("registry-entry", message, remedy))
        self.settings = self._remote(form) if isinstance(form, Transport) else self._local(form)
        self.settings["from_registry"] = f"{entry.server.name}@{entry.server.version}"
        for unknown in given.keys() - self._seen:
            self._missing.append(error("usage", f"it has no input `{unknown}`", suggestion(unknown, self._seen)))
        if self._missing:
            raise Refusal(*self._missing)

    def _remote(self, form: Transport) -> dict[str, Any]:
        settings: dict[str, Any] = {"url": self._filled(form.url, form.variables, required=True) or ""}
        settings |= {"transport": "sse"} if form.type == "sse" else {}
        headers = {each.name: text for each in form.headers if (text := self._value(each.name, each)) is not None}
        return settings | ({"headers": headers} if headers else {})

    def _local(self, form: Package) -> dict[str, Any]:
        kind = form.registry_type
        values = {each.name: self._value(each.name, each, is_env=True) for each in form.environment_variables}
        env = {name: text for name, text in values.items() if text is not None}
        command, *args = _RUNNERS[kind]
        if form.registry_base_url and kind in _INDEX_OPTIONS and not _is_public(form.registry_base_url):
            args += (_INDEX_OPTIONS[kind], _plain(form.registry_base_url))
        args += [word for word in self._arguments(form.runtime_arguments) if word not in _RUNNERS[kind]]
        args += [word for name in env if kind == "oci" for word in ("-e", name)]
        args += (pinned_word(self._entry, form), *self._arguments(form.package_arguments))
        return {"command": command, "args": args} | ({"env": env} if env else {})

    def _arguments(self, arguments: Sequence[Input]) -> Iterator[str]:
        for number, each in enumerate(arguments, 1):
            if each.type != "named":
                text = self._value(each.value_hint or each.name or f"argument{number}", each)
                yield from () if text is None else (text,)
                continue
            flag = _plain(each.name if each.name.startswith("-") else f"--{each.name}")
            text = self._value(each.name.lstrip("-"), each)
            if each.format == "boolean" and text in ("true", "false"):
                yield from (flag,) * (text == "true")
            elif text is not None:
                yield from (flag, text) if text else (flag,)

    def _value(self, label: str, each: Input, *, is_env: bool = False) -> str | None:
        """As the manifest writes it. None if it is left out."""
        if each.value is not None and not (each.is_secret and "{" not in each.value):
            holes: dict[str, Input] = {
                name: Input.model_validate({"isRequired": True, "isSecret": each.is_secret})
                for name in re.findall(r"\{(\w+)\}", each.value)
                if each.is_secret
            }
            return self._filled(each.value, holes | each.variables, required=each.is_required)
        self._seen.append(label)
        if label not in self._given and not each.is_required and (each.default is None or each.is_secret):
            self.optional.append(label)
            return None
        if each.is_secret or self._given.get(label, "") is None:
            return self._reference(label, is_env)
        if label not in self._given and each.default is not None:
            return _plain(each.default)
        text = self._given[label] if label in self._given else self._ask(label, each)
        if text is None:
            about = f": {each.description[:200]}" if each.description else ""
            self._missing.append(
                error("registry-input", f"`{label}` is required{about}", f"Give --input {label}=VALUE.")
            )
        elif each.choices and text not in each.choices and "${" not in text:
            remedy = f"Give one of: {', '.join(each.choices)}."
            self._missing.append(error("registry-input", f"that is no value for `{label}`", remedy))
        self._given[label] = text or ""
        return text or ""

    def _filled(self, template: str, variables: Mapping[str, Input], *, required: bool) -> str | None:
        """A hole without a variable stays as it is."""
        is_wanted = required or any(name in self._given for name in variables)
        pieces = re.split(rf"\$?\{{({'|'.join(map(re.escape, variables))})\}}", template) if variables else [template]
        done: list[str | None] = [_plain(pieces[0])]
        for name, after in zip(pieces[1::2], pieces[2::2], strict=True):
            needed = variables[name].model_copy(update={"is_required": is_wanted or variables[name].is_required})
            done += (self._value(name, needed), _plain(after))
        if None in done:
            return None
        # A `$` and a `{NAME}` in two pieces would make a reference once they are joined.
        return "".join(
            re.sub(r"^\{", "%7B", piece) if before.endswith("$") else piece
            for before, piece in pairwise(["", *filter(None, done)])
        )

    def _reference(self, label: str, is_env: bool) -> str:
        variable = label if is_env else re.sub(r"[^A-Z0-9]+", "_", f"{self._name}_{label}".upper())
        variable = re.sub(r"^(?=\d)", "_", variable)
        if self._given.get(label):
            message = f"the value of `{label}` is a secret, and was not saved"
            self.warnings.append(warning("literal-secret", message, f"Run `export {variable}=...`."))
        self.secrets.append(variable)
        return f"${{{variable}}}"


def _plain(text: str) -> str:
    """A publisher's `${NAME}` must not read the user's environment."""
    return text.replace("${", "$${")


def _is_public(url: str) -> bool:
    """For the public indexes, the user's own settings choose the mirror."""
    return re.match(r"https://(?:\w+\.)?(?:npmjs|pypi)\.\w+(?:/|$)", url) is not None
