# STUB: the whole file.
from typing import Any

Target = Claim = DeclaredServer = Any
RULE = "(rule)"
