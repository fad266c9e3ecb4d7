"""Boards as tables and plots, in every output format."""
