"""Exchange with other tools: inputs for them to explain, and their attributions to score."""
