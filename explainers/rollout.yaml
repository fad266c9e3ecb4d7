description: Attention rollout through all layers.
source: Abnar and Zuidema 2020
display_name: Attention rollout
citation: >-
  Abnar and Zuidema (2020). Quantifying Attention Flow in Transformers.
method: xbench.explainers.attention:rollout
version: 1
kinds: [classifier, prompted, next-token, span, multi-label, regression, token]
needs: [attention]
signed: false
