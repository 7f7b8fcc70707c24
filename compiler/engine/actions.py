"""The closed sets in which a plan says what happens, and why."""

from typing import Literal

Action = Literal["create", "update", "delete", "adopt", "release", "conflict"]
"""`adopt` and `release` change only who owns something; a `conflict` stops apply."""

Cause = Literal["manifest", "drift", "both", "unowned", "undo"]
"""Who moved: the manifest, the file, or both; `unowned` is a value that we never wrote; `undo` goes back."""

EDITING: tuple[Action, ...] = ("create", "update", "delete")
