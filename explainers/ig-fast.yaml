description: Integrated gradients with few steps.
display_name: Integrated Gradients (fast)
extends: ig
settings:
  steps: 12
