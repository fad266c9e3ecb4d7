description: Each token's part of the target logit, carried as vectors through every layer.
source: Modarressi et al. 2023
display_name: DecompX
citation: >-
  Modarressi et al. (2023). DecompX: Explaining Transformers Decisions by Propagating Token
  Decomposition.
method: xbench.explainers.decomposition.decompx:decompx
version: 1
kinds: [classifier, multi-label, regression]
needs: [decomposition]
quadratic: true
