description: Shapley values from sampled permutations of the tokens.
source: Castro et al. 2009
display_name: Shapley sampling
citation: >-
  Castro et al. (2009). Polynomial calculation of the Shapley value based on sampling.
method: xbench.explainers.sampling:shapley_sampling
version: 1
one_at_a_time: true
seeded: true
settings:
  samples: 25  # permutations; each costs one forward row per token
  baseline: mask
  output: logit
implied:
  unit: token  # what is switched off together: token | word | sentence | passage
  removal: replace  # replace (with the baseline) | delete
