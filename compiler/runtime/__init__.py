"""The bundle's content, its launcher, and tool pins."""
