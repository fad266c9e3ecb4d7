description: Input times gradient of the target logit.
source: Shrikumar et al. 2016
display_name: Input x Gradient
citation: >-
  Shrikumar et al. (2016). Not Just a Black Box: Learning Important Features Through Propagating
  Activation Differences.
method: xbench.explainers.gradients:input_x_gradient
version: 1
needs: [gradients]
settings:
  site: word  # word (the word embeddings) | block (the embedding block's output)
