description: Rollout of the length of each token's contribution, through both layer norms.
source: Modarressi et al. 2022
display_name: GlobEnc
citation: >-
  Modarressi et al. (2022). GlobEnc: Quantifying Global Token Attribution by Incorporating the
  Whole Encoder Layer in Transformers.
method: xbench.explainers.decomposition.rollouts:globenc
version: 1
kinds: [classifier, span, multi-label, regression, token]
needs: [decomposition]
signed: false
