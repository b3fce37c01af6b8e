"""Running controllers: `evaluate`, `compare`, `trace` and `replay`."""
