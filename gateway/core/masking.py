"""Hiding the values that a server was given, in what it says."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from .service import is_array, is_object

MASK = "***"
_SHORT_SECRET = 4


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets = tuple(secrets)
        forms = {
            form.strip()
            for secret in self.secrets
            for form in (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], *secret.splitlines())
        } - {""}
        self.longest = max(map(len, forms), default=0)
        # A value such as "1" is masked only where it stands alone, or nothing readable would be left.
        self._pattern = "|".join(
            re.escape(form) if len(form) >= _SHORT_SECRET else rf"(?<!\w){re.escape(form)}(?!\w)"
            for form in sorted(forms, key=len, reverse=True)
        )

    def __call__(self, text: str) -> str:
        return re.sub(self._pattern, MASK, text) if self._pattern else text


def masked(value: Any, mask: Callable[[str], str]) -> Any:
    if is_object(value):
        return {key: masked(item, mask) for key, item in value.items()}
    if is_array(value):
        return [masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value
