# STUB: the whole file.
from ...schema.stored.ownership import OwnedEntry


def is_rule(owned: OwnedEntry) -> bool:
    return owned.is_leaf
