"""The tables of manifest-reference.md, from the pydantic models."""

import re
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from agentform.schema.manifest.fields import Duration, as_list
from agentform.schema.manifest.model import Manifest
from agentform.targets.skill_views import DERIVED_SKILLS

from .markdown import link, prose, table

Model = type[BaseModel]

SCALARS = {str: "text", bool: "switch", int: "integer", float: "number"}
# Where the runtime holds a default, the model's is None and the description ends with the value.
STATED_DEFAULT = re.compile(r"(?:^| )Default: (?P<words>.+)\.$|: (?P<value>[0-9][\w.]*)\.$")


def _is_model(annotation: Any) -> bool:
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _models_in(annotation: Any, path: str) -> Iterator[tuple[Model, str]]:
    if _is_model(annotation):
        yield annotation, path
    step = {dict: ".NAME", list: "[]"}.get(get_origin(annotation), "")
    for inner in get_args(annotation):
        yield from _models_in(inner, path + step)


def _sections(model: Model, path: str) -> Iterator[tuple[Model, str]]:
    yield model, path
    for key, field in model.model_fields.items():
        for inner, inner_path in _models_in(field.annotation, f"{path}.{key}".lstrip(".")):
            yield from _sections(inner, inner_path)


def _type(annotation: Any, headings: dict[Model, str]) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        if get_args(Duration)[1] in inner[1:]:
            return "duration"
        takes_one = any(getattr(validator, "func", None) is as_list for validator in inner[1:])
        return "one or a " * takes_one + _type(inner[0], headings)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in inner)
    if origin in (Union, UnionType):
        return " or ".join(_type(each, headings) for each in inner if each is not NoneType)
    if origin in (list, dict):
        return f"{'list' if origin is list else 'map'} of {_type(inner[-1], headings)}"
    if _is_model(annotation):
        return link("settings", headings[annotation])
    return "anything" if annotation is Any else SCALARS[annotation]


def _duration(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in ((3600, "h"), (60, "m")) if seconds % size == 0), (1, "s"))
    return f"{seconds / size:g}{unit}"


def _row(key: str, field: FieldInfo, headings: dict[Model, str]) -> tuple[str, ...]:
    kind = _type(field.rebuild_annotation(), headings)
    meaning, default = field.description or "", ""
    if stated := STATED_DEFAULT.search(meaning):
        meaning = meaning[: stated.start()] + ("." if stated["value"] else "")
        default = f"`{stated['value']}`" if stated["value"] else prose(stated["words"])
    if key == "derived":
        kind = "one or a list of " + ", ".join(f"`{agent}`" for agent in DERIVED_SKILLS)
    if field.is_required():
        default = "required"
    elif isinstance(field.default, bool):
        default = f"`{str(field.default).lower()}`"
    elif field.default not in (None, [], {}):
        default = f"`{_duration(field.default) if kind == 'duration' else field.default}`"
    return f"`{key}`", kind, default, prose(meaning)


def parts() -> dict[str, str]:
    # A model that is used in several places stands once, at the shortest path.
    sections = list(_sections(Manifest, ""))
    shortest = {model: min((path for each, path in sections if each is model), key=len) for model, _ in sections}
    headings = {model: f"`{path}`" if path else "Top level" for model, path in sections if path == shortest[model]}
    blocks: list[str] = []
    for model, heading in headings.items():
        rows = [_row(key, field, headings) for key, field in model.model_fields.items()]
        blocks += [f"## {heading}", prose(model.__doc__ or ""), table(("Key", "Type", "Default", "Meaning"), rows)]
    top = [heading for heading in headings.values() if "." not in heading.replace(".NAME", "")]
    return {"contents": " · ".join(link(heading, heading) for heading in top), "sections": "\n\n".join(blocks)}
