"""The laws of adding elements to a list and taking them out, which is how hooks and permission rules are written."""

import re

from formats.test_elements import LISTS
from fuzz import splicers

from agentform.schema.values import ABSENT, element, holds, is_list, lookup, same
from agentform.targets.formats.edits import Put, Remove
from support import splicing

_STATED_LIMITS = (
    r"\r(?!\n)|[\x85\u2028]|(?s:\r\n.*(?<!\r)\n|(?<!\r)\n.*\r\n)",  # Old or mixed line ends.
    r"(?:![^\s,\]]*|\?)\s*[,\]]",  # A YAML tag or key mark with no value.
    r"(?s:[|>].*\n[ \t]+(?:\r?\n|$))",  # A line of only spaces after a block scalar.
    r"-\s+#",  # A comment between a dash and its value goes with that element.
)


class Lists:
    def check(self, data):
        return not re.search("|".join(_STATED_LIMITS), data[2:].decode(errors="replace")) and super().check(data)

    def document(self, rng):
        return rng.choice([text for format, text in LISTS if self.format.startswith(format)])

    def laws(self):
        return [self.add_then_remove_elements, self.remove_elements]

    def some_list(self, rng, document):
        paths = [path for path in splicing.paths_in(document.value) if is_list(lookup(document.value, path))]
        return (path := rng.choice(paths), lookup(document.value, path)) if paths else ((), [])

    def checked(self, document, edits, path, expected):
        result = document.edit(edits)
        if self.reference(document.text) is not None:
            assert self.agrees(result), "another parser reads the result otherwise"
        now = lookup(result.value, path)
        assert same([] if now is ABSENT else now, expected), "the list holds something else"
        return result

    def add_then_remove_elements(self, rng, original, _):
        path, old = self.some_list(rng, original)
        values = [{"matcher": "Bash", "hooks": [{"command": "a 'b' # c"}]}, {"name": "new"}]
        values += [] if any(isinstance(item, dict) for item in old) else ["Bash(rm *)", "a, b: [c]"]
        if not path or not (new := [each for each in rng.sample(values, rng.randint(1, 2)) if not holds(old, each)]):
            return
        document = self.checked(original, [Put((*path, element(each)), True) for each in new], path, old + new)
        for each in rng.sample(new, len(new)):
            document = document.edit([Remove((*path, element(each)))])
        assert document.encode() == original.encode(), "adding and removing does not give back the bytes"

    def remove_elements(self, rng, original, _):
        path, old = self.some_list(rng, original)
        if gone := [each for each in old if isinstance(each, str) and rng.random() < 0.6]:
            kept = [each for each in old if not holds(gone, each)]
            document = self.checked(original, [Remove((*path, element(each))) for each in gone], path, kept)
            for comment in map(str.rstrip, self.comments(original.text) if self.reference(original.text) else ()):
                assert comment in document.text, "a comment is lost"


class JsoncLists(Lists, splicers.Jsonc):
    pass


class TomlLists(Lists, splicers.Toml):
    pass


class YamlLists(Lists, splicers.Yaml):
    pass
