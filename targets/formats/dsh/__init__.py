"""dsh's patches, which are YAML lists."""
