"""`compose_quickly` gives what `compose` gives: the same values, lines and columns, or the same error."""

from fuzz.splicers import YAML_TOKENS

from agentform.schema.loading.yaml_nodes import compose, compose_quickly
from support.yaml_documents import Author, outline

MANIFEST = 'version: 1\nservers:\n  s:\n    args: [-y, "@x/y"]\n    env: {A: b, C: "${D}"}\n    guide: |\n      text\n'


class QuickYaml:
    tokens = YAML_TOKENS

    def seed(self, rng):
        return (MANIFEST if rng.random() < 0.1 else Author(rng, spelled_nulls=False).document()).encode()

    def check(self, data):
        text = data.decode("utf-8", "ignore")
        quick, full = outline(compose_quickly, text), outline(compose, text)
        assert quick == full, (
            f"the parsers differ; the full one says: {full.cause if hasattr(full, 'cause') else 'fine'}"
        )
        return not hasattr(full, "cause")
