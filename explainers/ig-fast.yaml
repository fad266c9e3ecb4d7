description: Integrated gradients with few, evenly spaced steps.
display_name: Integrated Gradients (fast)
extends: ig
version: 2
one_at_a_time: false
settings:
  steps: 6
  nodes: even
earlier:
  1: {settings: {steps: 12, nodes: gauss}}
