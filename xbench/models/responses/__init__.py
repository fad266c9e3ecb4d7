"""What the targets of generated answers are built from."""
