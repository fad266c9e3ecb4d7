"""Intervals, paired tests, ranks and rank agreement. Nothing here reads or writes a file."""
