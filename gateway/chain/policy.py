"""Moved to core."""

from ..core.policy import Denied as Denied
