description: DecompX without the classifier, as the length of each token's part of the last state.
source: Modarressi et al. 2023
display_name: DecompX (norm)
citation: >-
  Modarressi et al. (2023). DecompX: Explaining Transformers Decisions by Propagating Token
  Decomposition.
method: xbench.explainers.decomposition.decompx:decompx_norm
version: 1
kinds: [classifier, multi-label, regression]
needs: [decomposition]
quadratic: true
signed: false
