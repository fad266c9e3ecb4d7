"""What the boards support: the audit of each metric, and the explainer to recommend."""
