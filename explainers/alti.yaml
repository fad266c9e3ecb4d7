description: Rollout of how close each token's contribution comes to the attention block's output.
source: Ferrando et al. 2022
display_name: ALTI
citation: >-
  Ferrando et al. (2022). Measuring the Mixing of Contextual Information in the Transformer.
method: xbench.explainers.decomposition.rollouts:alti
version: 1
kinds: [classifier, span, multi-label, regression, token]
needs: [decomposition]
signed: false
