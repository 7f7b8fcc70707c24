"""A frozen dataclass that is cheap to define.

`dataclass(frozen=True)` compiles six methods for each class, which came to a sixth of a small plan's time. Here only
`__init__` is compiled. The type checker refuses a later assignment; checking at run time would slow every `__init__`.
"""

from dataclasses import Field, dataclass, field
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class")


@dataclass_transform(frozen_default=True, field_specifiers=(Field, field))
def frozen(cls: type[_Class]) -> type[_Class]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or dataclass would make one from the signature.
    for name, method in (("__hash__", _hash), ("__eq__", _equals), ("__repr__", _repr)):
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return dataclass(cls, eq=False, repr=False)


def _values(self: Any) -> tuple[object, ...]:
    return tuple([getattr(self, name) for name in self.__dataclass_fields__])


def _hash(self: Any) -> int:
    return hash(_values(self))


def _equals(self: Any, other: Any) -> bool:
    return _values(self) == _values(other) if other.__class__ is self.__class__ else NotImplemented


def _repr(self: Any) -> str:
    shown = (f"{name}={getattr(self, name)!r}" for name in self.__dataclass_fields__)
    return f"{self.__class__.__qualname__}({', '.join(shown)})"
