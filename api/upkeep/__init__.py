"""Finding servers and skills that others publish, reading them before use, and keeping them current."""
