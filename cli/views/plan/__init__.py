"""A plan as text, Markdown and annotations, all built from its JSON report."""
