description: Owen values over a tree of neighbouring tokens, from the shap library (pip install shap).
source: Lundberg and Lee 2017
display_name: Partition SHAP
citation: >-
  Lundberg and Lee (2017). A Unified Approach to Interpreting Model Predictions.
method: xbench.explainers.partition_shap:PartitionShap
version: 1
one_at_a_time: true
seeded: true
departures:
  - Tokens are replaced in place and special tokens are left out of the tree, where the library rebuilds the text and tokenises it again.
settings:
  samples: 500  # the most subsets, from 4 to 1,000,000
  baseline: mask
  output: probability  # probability | logit
  unit: token          # what is switched off together: token | word | sentence | passage
implied:
  removal: replace  # replace (with the baseline) | delete
