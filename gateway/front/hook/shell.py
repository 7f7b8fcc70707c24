"""What a shell line would run, read and write, as far as its text says."""

import os
import re
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "pwsh", "powershell", "cmd", "su"}
_WRAPPERS = {
    *("env", "sudo", "doas", "command", "builtin", "exec", "nohup", "nice", "ionice", "time", "timeout", "xargs"),
    *("stdbuf", "setsid", "watch", "flock", "chronic", "unbuffer", "caffeinate", "busybox", "strace", "parallel"),
}
_WRAPPERS_WORDS = 12
"""Each wrapper has options of its own, so any of this many words after it may be the program."""
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_MOST_DEPTH, _MOST_COMMANDS, _MOST_BYTES = 8, 5_000, 1024 * 1024
_QUOTING = ("string", "concatenation", "command_name", "translated_string")
_parsers: "list[Parser]" = []


class Line:
    def __init__(self, text: str) -> None:
        self.written: list[list[str]] = []
        """Its commands as they stand."""
        self.implied: list[list[str]] = []
        """The same without their folders, and those that they start in turn."""
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.is_plain = True
        """It sets no variable and writes no file, so its commands are all that it does."""
        self.is_clear = True
        """If not, it may run something that is not listed."""
        self._read(text, 0)

    def _read(self, text: str, depth: int) -> None:
        data = text.encode(errors="replace")
        if depth > _MOST_DEPTH or len(data) > _MOST_BYTES:
            self.is_clear = False
            return
        root = _parser().parse(data).root_node
        self.is_clear &= not root.has_error
        waiting = [root]
        while waiting and len(self.written) + len(self.implied) < _MOST_COMMANDS:
            self._visit(node := waiting.pop(), depth)
            waiting += reversed(node.named_children)
        self.is_clear &= not waiting

    def _visit(self, node: "Node", depth: int) -> None:
        if node.type == "command" and (name := node.child_by_field_name("name")):
            redirects = list(_redirects(node))
            # The grammar gives the words after a redirection to it.
            late = [each for one in redirects for each in one.children_by_field_name("destination")[1:]]
            words = [_word(each) for each in (name, *node.children_by_field_name("argument"), *late)]
            (self.implied if depth else self.written).append(words)
            self._follow(words, [_fed_text(each) for each in redirects], depth)
        elif node.type == "file_redirect" and (target := node.child_by_field_name("destination")):
            operator = next(each.type for each in node.children if not each.is_named)
            if operator == "<":
                self.inputs.append(_word(target))
            elif (path := _word(target)) != "/dev/null" and not (operator[-1] == "&" and path.isdecimal()):
                self.outputs.append(path)
                self.is_plain = False
        elif node.type in ("variable_assignment", "declaration_command", "unset_command", "function_definition"):
            self.is_plain = False
        elif node.type == "heredoc_start" and not re.search(rb"['\"\\]", node.text or b"") and node.parent:
            for inner in re.findall(r"(?<!\\)`([^`]+)`", _fed_text(node.parent)):  # The grammar misses these.
                self.is_plain = False
                self._read(inner, depth + 1)

    def _follow(self, words: list[str], fed: list[str], depth: int) -> None:
        """Whatever this command starts."""
        program, rest = program_of(words[0]), words[1:]
        self.is_clear &= re.search(r"[$`*?{]", program) is None
        if program != words[0]:
            self.implied.append([program, *rest])
        if program == "git" and (after := _without_git_options(rest)) != rest:
            self.implied.append([program, *after])
        elif program == "eval":
            self._read(" ".join(rest), depth + 1)
        elif program in _SHELLS:
            flag = next(
                (i for i, word in enumerate(rest) if re.fullmatch(r"(?i)-[a-z]*c[a-z]*|/c|--command", word)), None
            )
            scripts = [] if flag is None else [*rest[flag + 1 : flag + 4], " ".join(rest[flag + 1 :])]
            for script in dict.fromkeys(filter(None, (*scripts, *fed))):
                self._read(script, depth + 1)
            # Without a script or a file, it runs whatever is piped in.
            self.is_clear &= any(fed) or any(not word.startswith("-") for word in rest)
        elif program == "find":
            for start in (i + 1 for i, word in enumerate(rest[:-1]) if word in ("-exec", "-execdir", "-ok")):
                self._start([word for word in rest[start:] if word not in (";", "+")], [], depth)
        elif program in _WRAPPERS and not (program == "command" and rest[:1] in (["-v"], ["-V"])):
            for start, word in enumerate(rest[:_WRAPPERS_WORDS]):
                if " " in word:
                    self._read(word.removeprefix("-S"), depth + 1)
                elif not (word.startswith("-") or "=" in word or word == "{}"):
                    self._start(rest[start:], fed, depth)

    def _start(self, words: list[str], fed: list[str], depth: int) -> None:
        if depth > _MOST_DEPTH or len(self.implied) > _MOST_COMMANDS:
            self.is_clear = False
        elif words:
            self.implied.append(words)
            self._follow(words, fed, depth + 1)


def program_of(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2]
    return name[:-4].lower() if name.lower().endswith((".exe", ".cmd")) else name


def _without_git_options(words: list[str]) -> list[str]:
    index = 0
    while index < len(words) and words[index].startswith("-"):
        index += 1 + (words[index] in _GIT_OPTIONS_WITH_A_VALUE)
    return words[index:]


def _redirects(command: "Node") -> "Iterator[Node]":
    yield from command.children_by_field_name("redirect")
    # After `a && b`, the grammar gives a redirection to both, and the shell to the last.
    node = command
    while (above := node.parent) and above.type in ("list", "pipeline") and node.next_named_sibling is None:
        node = above
    if above and above.type == "redirected_statement":
        yield from above.children_by_field_name("redirect")


def _fed_text(redirect: "Node") -> str:
    if redirect.type == "herestring_redirect":
        return "".join(map(_word, redirect.named_children))
    return "".join(_text(each) for each in redirect.named_children if each.type == "heredoc_body")


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _word(node: "Node") -> str:
    """Without its quotes. What only the shell can fill in stays as it is written."""
    text = _text(node)
    if node.type in _QUOTING:
        return "".join(_word(each) for each in node.children if each.type != '"')
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "ansi_c_string":
        return text[2:-1].encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    if node.type == "string_content":
        return re.sub(r'\\([$`"\\])', r"\1", text) if "\\" in text else text
    return re.sub(r"\\(.)", r"\1", text) if node.type == "word" and "\\" in text and os.name != "nt" else text


def _parser() -> "Parser":
    if not _parsers:
        # The grammar imports this only for its queries, at more than the cost of all else here.
        modules: dict[str, Any] = sys.modules
        stand_in = SimpleNamespace(files=None)
        modules.setdefault("importlib.resources", stand_in)
        try:
            from tree_sitter_bash import language
        finally:
            if modules["importlib.resources"] is stand_in:
                del modules["importlib.resources"]
        from tree_sitter import Language, Parser

        _parsers.append(Parser(Language(language())))
    return _parsers[0]
