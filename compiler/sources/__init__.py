"""From a source as the manifest names it, local or in git, to a folder on this machine."""
