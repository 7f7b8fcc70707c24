"""Awkward YAML documents, and values that are awkward to write in YAML."""

from itertools import count
from typing import NamedTuple

from agentform.schema.loading.yaml_errors import YamlError

TEXTS = [
    *("no", "1.10", "010", "0o7", "1_000", "1e3", "12:30", "2024-01-01", "~", "null", "<<", "=", "", " ", "-", "-y"),
    *("C:\\Users\\u\\s.js", 'a "b"', "it's", "a\nb\n", "${X}", "#", "a #b", "a: b", "a:", "*a", "[", "a,b", "---"),
    *("\x00\x1b\x7f", "\x85", "\u2028", "\ufeff", "é😀", "\t", "https://example.com/a?b=c#d", "plain text", "|"),
]
INLINE = ["1", "1.10", "text é😀", "'a # b'", '"q\\n"', "[a, {b: c}]", "[]", "true", "!!str 5", "a#b"]
NULLS = ["", "", " null", "   ~", " NULL", " !!null"]


class Author:
    """Writes a valid document with comments in every place that can hold one, each comment different."""

    def __init__(self, rng, spelled_nulls):
        self.rng, self.numbers = rng, count()
        self.nulls = NULLS if spelled_nulls else [""]

    def document(self):
        rng = self.rng
        body = rng.choice([lambda: "", lambda: self.flow(0, 0) + self.remark() + "\n", *[self.root] * 8])()
        start = rng.choice(["", "", "---\n", f"---{self.remark()}\n", "%YAML 1.2\n---\n"])
        end = rng.choice(["", "", "", "...\n"]) if body or start else ""
        text = self.filler(0) + start + self.filler(0) + body + end
        if rng.random() < 0.3:
            text = text.removesuffix("\n")
        return text.replace("\n", "\r\n") if rng.random() < 0.3 else text

    def root(self):
        return self.block_map(self.rng.choice([0, 0, 0, 2]), 0)

    def key(self):
        return self.rng.choice(["k{}", "k{}", "'k {}'", '"😀{}"', "k{} "]).format(next(self.numbers))

    def remark(self):
        return self.rng.choice(["", "", "", "  ", f" # c{next(self.numbers)}; 😀", f"   #c{next(self.numbers)};"])

    def filler(self, column):
        rng = self.rng
        lines = (
            rng.choice(["", "   ", " " * rng.choice([0, column, column + 2, column + 5]) + f"# c{next(self.numbers)};"])
            for _ in range(rng.choice([0, 0, 0, 1, 2, 3]))
        )
        return "".join(line + "\n" for line in lines)

    def block_map(self, column, depth):
        keys = [self.key() for _ in range(self.rng.randint(1, 3))]
        return "".join(f"{' ' * column}{key}:{self.value(column, depth)}" for key in keys)

    def value(self, column, depth):
        rng = self.rng
        inner = column + rng.choice([1, 2, 2, 4])
        pad, anchor = " " * inner, rng.choice([""] * 7 + [f" &a{next(self.numbers)}"])
        kind = rng.choice(["inline", "null", "flow", "scalar", "list", "below", "folded"] + ["map"] * (4 - 2 * depth))
        if kind == "scalar":
            header = rng.choice(["|", "|+", "|-", ">", ">+", f"|{inner - column}"])
            lines = rng.choice(["{0}x\n", "{0}x\n\n{0} # y\n", "\n{0}x: 1\n", "{0}x\n{0}  \n", ""]).format(pad)
            after = rng.choice(["", "", "\n", "\n\n", f"\n{' ' * column}# c{next(self.numbers)};\n"])
            return f"{anchor} {header}{self.remark()}\n{lines}{after}"
        if kind == "map":
            return f"{anchor}{self.remark()}\n{self.filler(inner)}{self.block_map(inner, depth + 1)}"
        if kind == "list":
            dash = rng.choice([column, inner])
            items = [" " + self.block_map(dash + 2, 2).lstrip(), f" a{self.remark()}\n{self.filler(dash)}", "\n"]
            lines = "".join(" " * dash + "-" + item for item in rng.sample(items, rng.randint(1, 3)))
            return f"{anchor}{self.remark()}\n{lines}"
        if kind == "below":
            text = f"{self.remark()}\n{pad}{rng.choice([*INLINE, '{}', self.nulls[-1].strip() and '~'])}".rstrip()
        elif kind == "folded":
            text = rng.choice([" one\n{}two", ' "one\n{}# two"', " [a, # d\n{}b]"]).format(pad)
        elif kind == "null":
            text = anchor + rng.choice(self.nulls)
        else:
            text = f"{anchor} {self.flow(inner, depth) if kind == 'flow' else rng.choice(INLINE)}"
        return f"{text}{self.remark()}\n{self.filler(column)}"

    def flow(self, column, depth):
        rng = self.rng
        pad = " " * column
        values = [*INLINE, *(null.strip() for null in self.nulls[:-1])]
        pairs = [
            f"{self.key()}: {self.flow(column + 2, depth + 1) if depth < 2 and rng.random() < 0.3 else value}"
            for value in rng.choices(values, k=rng.choice([0, 0, 1, 2, 3]))
        ]

        def new_line():
            return f"{self.remark()}\n{self.filler(column)}{pad}"

        gap = rng.choice([lambda: "", lambda: " ", new_line, lambda: rng.choice(["", " ", new_line()])])
        text = "{" + gap()
        for index, pair in enumerate(pairs, start=1):
            comma = rng.choice([",", ",", ",", " ,", new_line() + ","])
            text += pair + (comma if index < len(pairs) or rng.random() < 0.3 else "") + gap()
        return text + "}"


def random_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 2 else 4)
    if kind == 4:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    if kind == 5:
        return {rng.choice(TEXTS): random_value(rng, depth + 1) for _ in range(rng.randrange(3))}
    return rng.choice(TEXTS if kind else [None, True, 0, -3, 1.5, 1e20, 1e-7, float("inf")])


class Refused(NamedTuple):
    cause: str
    line: int
    column: int


def outline(compose, text):
    """All that the manifest's loader takes from a parser: values, tags, styles and places, or the error."""

    def shape(node):
        at = node.start_mark.line, node.start_mark.column
        if isinstance(node.value, str):
            return node.value, node.tag, node.style or None, node.value and at
        return at, [tuple(map(shape, each)) if isinstance(each, tuple) else shape(each) for each in node.value]

    try:
        root = compose(text)
    except YamlError as problem:
        return Refused(problem.cause, problem.line, problem.column)
    return root and shape(root)
