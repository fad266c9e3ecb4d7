description: Sequential integrated gradients, summed over dimensions and so in closed form.
source: Enguehard 2023
display_name: Sequential IG
citation: >-
  Enguehard (2023). Sequential Integrated Gradients: a simple but effective method for explaining
  language models.
method: xbench.explainers.sampling:sequential_integrated_gradients
version: 1
settings:
  baseline: mask
