description: Rollout of attention times its gradient, where that raises the target logit.
source: Chefer et al. 2021
display_name: Gradient x Attention
citation: >-
  Chefer et al. (2021). Generic Attention-Model Explainability for Interpreting Bi-Modal and
  Encoder-Decoder Transformers.
method: xbench.explainers.attention:gradient_attention
version: 1
kinds: [classifier, prompted, next-token, span, multi-label, regression, token]
needs: [attention, gradients]
signed: false
departures:
  - The position that the head reads keeps what it gains in the layers, where the authors' code sets it to 0.
