description: DecompX with all biases shared once, at the logits. Far cheaper, and ranks differently.
source: Modarressi et al. 2023
display_name: DecompX (bias token)
citation: >-
  Modarressi et al. (2023). DecompX: Explaining Transformers Decisions by Propagating Token
  Decomposition.
method: xbench.explainers.decomposition.bias_token:decompx_bias_token
version: 1
kinds: [classifier, multi-label, regression]
needs: [decomposition]
