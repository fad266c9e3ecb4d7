description: Norm of the target logit's gradient at each token.
source: Li et al. 2016
display_name: Gradient norm
citation: >-
  Li et al. (2016). Visualizing and Understanding Neural Models in NLP.
method: xbench.explainers.gradients:gradient_norm
version: 1
needs: [gradients]
signed: false
settings:
  order: 1  # 1 for the L1 norm, 2 for L2
  site: word
