"""Text files that agentform writes from scratch."""

import json
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

_YAML_WORDS = "true|false|null|yes|no|on|off"


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(yaml_text=_yaml_text, **values)


@cache
def _environment() -> "Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )


def with_one_value(template: str, name: str, value: str) -> str:
    """For a text that every plan needs, which should not pay for importing jinja2."""
    return (Path(__file__).parent / template).read_text(encoding="utf-8").replace(f"{{{{ {name} }}}}", value)


def _yaml_text(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.-]+", text) and not re.fullmatch(_YAML_WORDS, text.lower())
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())
