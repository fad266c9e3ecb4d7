"""What makes two results the same: every key formula, and the cache that such keys name."""
