"""What the policies say about a shell line, a file or an address. For each setting, the last match wins."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .patterns import matches_command, matches_host, matches_path

if TYPE_CHECKING:
    from .shell import Line

Json = dict[str, Any]

_STRICTNESS = ("approve", "default", "ask", "deny")
_READERS = {
    *("cat", "head", "tail", "less", "more", "bat", "nl", "tac", "sed", "awk", "grep", "egrep", "rg", "cut", "sort"),
    *("uniq", "diff", "jq", "yq", "strings", "od", "xxd", "hexdump", "base64", "cp", "source", "."),
}
_SEARCHERS = {"sed", "awk", "grep", "egrep", "rg", "jq", "yq"}
"""Their first word is a pattern or a program."""
_WRITERS = {"tee", "rm", "mv", "touch", "truncate"}
_MOST_PATHS = 2_000


class Decision:
    def __init__(self, action: str = "default", policy: Json | None = None, about: str = "") -> None:
        self.action, self.policy, self.about = action, policy, about
        """`default` leaves it to the agent."""

    @property
    def index(self) -> int | None:
        """Of the policy, in the manifest."""
        return self.policy["index"] if self.policy else None

    @property
    def reason(self) -> str:
        if (policy := self.policy) is None:
            return ""
        verb = {"deny": "denies", "ask": "asks before", "approve": "approves"}.get(self.action, "allows")
        return f"The policy `{policy['subject']}: {policy['pattern']}` {verb} {self.about}."


def strictest(decisions: Iterable[Decision]) -> Decision:
    """So a line is approved only if all of it is."""
    return max(decisions, key=lambda each: _STRICTNESS.index(each.action), default=Decision())


class Policies:
    def __init__(self, policies: Iterable[Json], root: str, cwd: str) -> None:
        self.root, self.cwd = root, cwd
        self._of: dict[str, list[Json]] = {"shell": [], "read": [], "edit": [], "fetch": []}
        for policy in policies:
            self._of[policy["subject"]].append(policy)

    def has(self, *subjects: str) -> bool:
        return any(self._of[subject] for subject in subjects)

    def denies_some(self, *subjects: str) -> bool:
        return any(policy.get("access") == "deny" for subject in subjects for policy in self._of[subject])

    def command(self, words: list[str]) -> Decision:
        text = " ".join(words)
        return self._decide("shell", lambda pattern: matches_command(pattern, text), f"`{text[:200]}`")

    def shell(self, text: str, line: "Line") -> Decision:
        own = strictest(map(self.command, line.written))
        own = own if own.action != "approve" or (line.is_plain and line.is_clear) else Decision()
        others = (*map(self.command, line.implied), *self._files_of(line), *self._suspected(text, line))
        return strictest([own, *(each for each in others if each.action in ("ask", "deny"))])

    def file(self, subject: str, given: str, cwd: str | None = None) -> Decision:
        path = os.path.join(cwd or self.cwd, os.path.expanduser(given))
        return strictest(
            self._decide(subject, lambda pattern, path=each: matches_path(pattern, path, self.root), given[:200])
            for each in dict.fromkeys((os.path.realpath(path), os.path.abspath(path)))
        )

    def fetch(self, url: str) -> Decision:
        from urllib.parse import unquote, urlsplit

        text = url.strip().replace("\\", "/")
        host = unquote(urlsplit(text if "://" in text else f"//{text}").hostname or "").rstrip(".").lower()
        return self._decide("fetch", lambda pattern: matches_host(pattern, host), host)

    def _decide(self, subject: str, fits: Callable[[str], bool], about: str) -> Decision:
        deciders: dict[str, Json] = {}
        for policy in self._of[subject]:
            if fits(policy["pattern"]):
                deciders |= dict.fromkeys(policy, policy)
        if (access := deciders.get("access")) and access["access"] != "allow":
            return Decision(access["access"], access, about)
        approval = deciders.get("auto_approve")
        return (
            Decision("approve", approval, about)
            if approval and approval["auto_approve"]
            else Decision("default", access, about)
        )

    def _suspected(self, text: str, line: "Line") -> Iterator[Decision]:
        """A line that cannot be read whole counts as running what it mentions."""
        if line.is_clear:
            return
        bare = re.sub(r"[\"'\\]", "", text)
        for policy in self._of["shell"]:
            words = policy["pattern"].replace("*", " ").split()
            if policy.get("access") in ("ask", "deny") and all(word in bare for word in words):
                yield Decision(policy["access"], policy, "what this line may run; write it plainly to have it judged")

    def _files_of(self, line: "Line") -> Iterator[Decision]:
        """Those that common programs and redirections would read or change."""
        if not self.has("read", "edit"):
            return
        folders, named = [self.cwd], {"read": list(line.inputs), "edit": list(line.outputs)}
        for program, *rest in (*line.written, *line.implied):
            words = [word for word in rest if not word.startswith("-")]
            if program == "cd" and words and len(folders) < 8:
                folders.append(os.path.join(folders[-1], _expanded(words[0])))
            if program in _READERS:
                is_patterned = program in _SEARCHERS and not {"-e", "-f"} & {*rest}
                named["read"] += words[:-1] if program == "cp" else words[is_patterned:]
            if program in _WRITERS or (program == "sed" and any(word.startswith("-i") for word in rest)):
                named["edit"] += words[program == "sed" :]
            named["edit"] += words[-1:] * (program == "cp")
        for subject, words in named.items():
            for word in list(dict.fromkeys(words))[: _MOST_PATHS * self.has(subject)]:
                for folder in folders:
                    yield from (self.file(subject, path, folder) for path in _paths(_expanded(word), folder))


def _expanded(word: str) -> str:
    return os.path.expanduser(os.path.expandvars(word))


def _paths(word: str, folder: str) -> Iterator[str]:
    yield word
    if "*" in word or "?" in word:
        from glob import iglob
        from itertools import islice

        yield from islice(iglob(word, root_dir=folder), _MOST_PATHS)
