description: What attention to each token adds to the next token's logit, summed over layers.
source: Ferrando et al. 2023
display_name: Logit
citation: >-
  Ferrando et al. (2023). Explaining How Transformers Use Context to Build Predictions.
method: xbench.explainers.decomposition.logit:logit
version: 1
kinds: [next-token]
needs: [pre-norm]
