description: Gradient interaction modifications. Frozen norms, shared products and a softer softmax.
source: Edin et al. 2025
display_name: GIM
citation: >-
  Edin et al. (2025). GIM: Improved Interpretability for Large Language Models.
method: xbench.explainers.attnlrp:gim
version: 1
needs: [propagation]
departures:
  - The baseline is the mask token or its stand-in, and the paper's is the space token, which many vocabularies lack.
settings:
  temperature: 2.0  # of the softmax, on the way back only
  baseline: mask    # mask | pad | unk | zero | a token
  site: word
