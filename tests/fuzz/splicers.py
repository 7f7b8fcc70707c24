"""The laws of splicing. An input is two bytes that choose the edits, and then the file."""

import json
import random
import re

from fuzz import references

import agentform.targets.formats.jsonc.edit

# The editing modules are imported on need, which would be too late to instrument them.
import agentform.targets.formats.jsonc.syntax
import agentform.targets.formats.toml.edit
import agentform.targets.formats.toml.syntax
import agentform.targets.formats.yaml.syntax  # noqa: F401
from agentform.schema.loading.yaml_nodes import compose
from agentform.schema.values import ABSENT, lookup, same
from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Prune, Put, Remove
from agentform.targets.formats.syntax import FormatError
from support import splicing, yaml_documents

SPACES = [" ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", "\n  ", "\ufeff", "\u2028", "\x85", "\xa0", "é", "😀"]
YAML_TOKENS = [
    *SPACES,
    *"[]{},:\"'#?!&*|>%@\\-~",
    *("a", "k: ", "\nj: 1\n", "\n  m:\n", "- ", "? ", ": ", " # c", "---", "...", "\n---\n", "\n...\n", "{}", "[]"),
    *("<<: ", "&x ", "*x", " *x ", "!!str ", "!!map ", "!t ", " |\n", " >+\n", " |2-\n", "null", "\\\n", "http://x?y"),
]


class Splicer:
    stated_refusals = r"nested more than|too many digits"
    """Those of valid files that the manual gives as limits."""
    reference_is_strict = True

    def seed(self, rng):
        return rng.randbytes(2) + self.document(rng).encode()

    def check(self, data):
        try:
            document = Document.parse(data[2:], self.format)
        except FormatError as problem:
            assert problem.line and problem.column, "a refusal has no place"
            text = data[2:].decode("utf-8-sig", "replace")
            if self.reference_is_strict and "\ufffd" not in text and self.reference(text) is not None:
                assert re.search(self.stated_refusals, problem.cause), f"a valid file is refused: {problem.cause}"
            return False
        assert document.encode() == data[2:], "reading loses bytes"
        if self.reference(document.text) is None:
            self.check_laws(data, document, self.edit_unchecked)
        else:
            assert self.agrees(document), "another parser reads the file otherwise"
            self.check_laws(data, document, self.edit)
        return True

    def check_laws(self, data, document, edit):
        rng = random.Random(data[:2])
        try:
            rng.choice(self.laws())(rng, document, edit)
        except FormatError as problem:
            assert re.search(self.stated_refusals, problem.cause), f"an edit is refused: {problem.cause}"

    def laws(self):
        return [self.add_then_remove, self.overwrite_then_restore, self.remove_then_restore, self.mix]

    def agrees(self, document):
        other = self.reference(document.text)
        return same(document.value, other) or (other is None and not document.value)

    def edit_unchecked(self, document, edits):
        return document.edit(edits)

    def edit(self, document, edits):
        result = document.edit(edits)
        assert self.agrees(result), "another parser reads the result otherwise"
        changed = [edit.path for edit in edits if lookup(document.value, edit.path) is not ABSENT]
        inside = "".join(self.member_text(document, path) for path in changed)
        for comment in map(str.rstrip, self.comments(document.text)):
            assert comment in result.text or comment in inside, "a comment outside the edit is lost"
        for path in splicing.paths_in(document.value):
            if not any(path[: len(edit.path)] == edit.path[: len(path)] for edit in edits):
                assert self.value_text(result, path) == self.value_text(document, path), "another value is respelled"
        return result

    def member_text(self, document, path):
        return document.spelling(path) or ""

    def value_text(self, document, path):
        return document.spelling(path)

    def new_puts(self, rng, document):
        puts = splicing.new_puts(rng, document)
        return [Put(put.path, self.value(rng)) for put in puts if self.is_free(document, put.path)]

    def is_free(self, document, path):
        above = (lookup(document.value, path[:depth]) for depth in range(len(path)))
        return lookup(document.value, path) is ABSENT and all(
            each is ABSENT or isinstance(each, dict | None) for each in above
        )

    def value(self, rng):
        return splicing.random_value(rng)

    def add_then_remove(self, rng, original, edit):
        puts = self.new_puts(rng, original)
        parents = sorted({put.path[:depth] for put in puts for depth in range(len(put.path))})
        document = edit(original, puts)
        if all(lookup(original.value, path) is not None for path in parents):
            assert splicing.is_subsequence(original.text, document.text), "adding takes bytes away"
        for batch in splicing.batches(rng, puts):
            document = edit(document, [Remove(put.path) for put in batch])
        unfilled = [path for path in parents if lookup(original.value, path) in (ABSENT, None, {})]
        document = document.edit([Prune(path, original.spelling(path)) for path in unfilled])
        assert document.encode() == original.encode(), "adding and removing does not give back the bytes"

    def overwrite_then_restore(self, rng, original, edit):
        paths = splicing.some_paths(rng, original)
        document = edit(original, [Put(path, self.value(rng)) for path in paths])
        restored = edit(document, splicing.restoring(original, paths))
        assert restored.encode() == original.encode(), "overwriting and restoring does not give back the bytes"

    def remove_then_restore(self, rng, original, edit):
        paths = splicing.some_paths(rng, original)
        document = edit(original, [Remove(path) for path in paths])
        assert same(edit(document, splicing.restoring(original, paths)).value, original.value), "a restore differs"

    def mix(self, rng, original, edit):
        old = [rng.choice([Remove(path), Put(path, self.value(rng))]) for path in splicing.some_paths(rng, original)]
        by_path = {each.path: each for each in [*old, *self.new_puts(rng, original)]}
        edit(original, [by_path[path] for path in splicing.unrelated(list(by_path))])


class Jsonc(Splicer):
    format = "jsonc"
    tokens = (*SPACES, *'{}[],:"\\/*', "//", "/**/", "// c\n", "/* c\n*/", '"k":1,', ',"j":{}', '"l":["x"],', "null")
    stated_refusals = Splicer.stated_refusals + "|appears more than once|UTF-16 or binary"
    reference, comments = staticmethod(references.read_jsonc), staticmethod(references.jsonc_comments)

    def document(self, rng):
        return splicing.awkward_json(rng, self.format)

    def member_text(self, document, path):
        member = document.syntax._outline.member(path)
        return document.text[member.start : member.end] if member else ""


class Toml(Splicer):
    format = "toml"
    tokens = (
        *(*SPACES, *"{}[],=.#\"'\\", '"""', "'''", " # c", "\n# c\n", "\nk = 1\n", "\nj.k = {}\n", "a.", ", i = 1"),
        *("\n[a]\n", "\n[a.b]\n", "\n[[a]]\n", "\n[a.b.c]\n", '\nl = ["x"]\n', "1979-05-27", "07:32:00", "inf"),
        *("\ni = {\n  a = 1, # c\n  b.c = 2,\n}\n", ",\n", " # c\n", "\\e", "\\x41"),
    )
    reference, comments = staticmethod(references.read_toml), staticmethod(references.toml_comments)

    def document(self, rng):
        return splicing.awkward_toml(rng)

    def agrees(self, document):
        return same(_without_carriage_returns(document.value), _without_carriage_returns(self.reference(document.text)))

    def member_text(self, document, path):
        spelling = document.spelling(path) or ""
        if not spelling.startswith("tables:"):
            return spelling
        return "\n".join(block[0] for block in json.loads(spelling.removeprefix("tables:"))[1:])

    def value_text(self, document, path):
        """A table's spelling also records its place, and its pairs are compared one by one."""
        spelling = document.spelling(path) or "keys:"
        return None if spelling.startswith(("tables:", "keys:")) else spelling


class Yaml(Splicer):
    format = "yaml"
    tokens = YAML_TOKENS
    stated_refusals = Splicer.stated_refusals + "|so it cannot be edited|neither LF nor CRLF|can merge only maps"
    reference_is_strict = False
    """libyaml takes much that YAML 1.2 forbids, so it cannot say which files must be read."""
    reference, comments = staticmethod(references.read_yaml), staticmethod(references.yaml_comments)

    def check(self, data):
        """A comment needs a space before it. Without one the file is read, but an edit there is refused."""
        return not re.search(rb"[]}]#", data) and super().check(data)

    def document(self, rng):
        return yaml_documents.Author(rng, spelled_nulls=True).document()

    def value(self, rng):
        return yaml_documents.random_value(rng)

    def agrees(self, document):
        if re.search(references.YAML_NOT_COMPARED, document.text):
            return True
        other = self.reference(document.text)
        return references.texts(compose(document.text)) == other if document.value else not other

    def value_text(self, document, path):
        return (document.spelling(path) or "").partition(":")[2].strip()


def _without_carriage_returns(value):
    """TOML leaves it to the parser whether CRLF in a string of several lines stays."""
    if isinstance(value, dict):
        return {key: _without_carriage_returns(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_carriage_returns(item) for item in value]
    return value.replace("\r\n", "\n") if isinstance(value, str) else value
