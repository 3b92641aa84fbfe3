"""The analysis file: a TOML document whose tables are the steps of an analysis."""
