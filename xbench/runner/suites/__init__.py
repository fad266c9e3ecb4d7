"""Suites: grids of runs in a YAML file, and what they will cost."""
