"""The (μ+λ) GA family on static problems."""
