"""What may be shown of the user's files.

Text from the manifest is hidden only if it looks like a secret. Text that someone else wrote is held to a stricter
rule: it is also hidden wherever secrets are usually kept, and wherever the manifest has a reference.
"""

import re
from collections.abc import Iterable, Iterator

from ...schema.manifest.checks import leaves
from ...schema.secrets import MASK, is_secret_name, mask_text, mask_value
from ...schema.values import KeyPath, Value, is_list, is_map, lookup, nest
from ...targets.formats.markdown import TEXT
from ..engine.plan import EntryChange

_SECRET_MAPS = frozenset({"env", "envs", "environment", "headers", "http_headers"})
_REFERENCE = r"\$\{|\{env:"
_QUERY_VALUE = r"(?<=[?&])([\w.-]+=)(?!\$|\{|\(hidden\))[^&#\s\"']+"
_WORD = r"[\w+-]{12,}"
_COMMENT = r"(?:^|(?<=[\s,{}\[\]]))(?:#|//|/\*).*"
_FRAGMENT = r"[!#-&(-.0-\[\]-~]{4,}"
"""A run that no format escapes or folds, and so stands in the file as it does in the value."""


def mask_foreign_text(text: str) -> str:
    text = re.sub(_QUERY_VALUE, rf"\1{MASK}", mask_text(text))
    return re.sub(_WORD, lambda word: MASK if _is_code(word[0]) else word[0], text)


def mask_comment(line: str, line_above: str) -> str:
    """Comments have no syntax to go by, so all that follows the name of a secret is hidden, even on the next line."""
    if (comment := re.search(_COMMENT, line)) is None:
        return line
    hiding = any(map(is_secret_name, re.findall(r"[\w-]+", line_above[-200:])[-1:]))
    for word in re.finditer(r"[\w-]+", comment[0].replace(MASK, " " * len(MASK))):
        if hiding:
            return line[: comment.start() + word.start()] + MASK
        hiding = is_secret_name(word[0])
    return line


def _is_code(word: str) -> bool:
    return len(re.findall(r"\d", word)) >= 3 and re.search(r"[A-Za-z]{2}", word) is not None


def strings(value: Value) -> Iterator[str]:
    return (item for _, item in leaves(value) if isinstance(item, str))


def masked(value: Value, field: KeyPath, ours: Iterable[Value]) -> Value:
    """The value of a field of an entry, given the versions of that entry that came from the manifest."""
    versions = [version for version in ours if version is not None]
    known = {text for version in versions for text in strings(version)}

    def hide(item: Value, path: KeyPath) -> Value:
        if is_map(item):
            return {key: hide(each, (*path, key)) for key, each in item.items()}
        if is_list(item):
            return [hide(each, path) for each in item]
        in_secret_map = not _SECRET_MAPS.isdisjoint(path)
        if type(item) is int and in_secret_map:
            return MASK
        if not isinstance(item, str) or item in known or not item:
            return item
        if path == (TEXT,):  # In instructions, `${...}` is plain text and stands for no secret.
            return mask_foreign_text(item)
        referenced = (text for version in versions for text in strings(lookup(version, path)))
        if in_secret_map or any(re.search(_REFERENCE, text) for text in referenced):
            return MASK
        return mask_foreign_text(item)

    return hide(mask_value(value, field[-1] if field else ""), field)


def masked_in(entry: EntryChange, value: Value, field: KeyPath) -> Value:
    """A leaf has no fields, so its own keys say whether it holds a secret."""
    if entry.is_leaf:
        return masked(value, entry.path + field, [nest({entry.path: each}) for each in entry.ours])
    return masked(value, field, entry.ours)


def hidden_fragments(value: Value, shown: Value) -> Iterator[str]:
    """The runs of text that masking took out of a value."""
    if is_map(value) and is_map(shown):
        for key, item in value.items():
            yield from hidden_fragments(item, shown[key])
    elif is_list(value) and is_list(shown):
        for pair in zip(value, shown, strict=True):
            yield from hidden_fragments(*pair)
    elif isinstance(shown, str) and shown != value:
        yield from (run for run in re.findall(_FRAGMENT, str(value)) if run not in shown)
