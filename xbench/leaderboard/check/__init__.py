"""`xbench check`: holds scores against a baseline, against floors, or against a recomputation."""
