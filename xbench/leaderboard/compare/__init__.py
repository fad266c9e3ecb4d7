"""Comparisons that span several boards: `xbench compare`, `gain` and `agreement`."""
