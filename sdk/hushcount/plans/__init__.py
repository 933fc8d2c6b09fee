"""Parsing and validating plans, both as TOML and in the compiled form that apps ship."""
