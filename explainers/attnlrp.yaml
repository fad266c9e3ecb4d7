description: Layer-wise relevance propagation with rules for attention, in one backward pass.
source: Achtibat et al. 2024
display_name: AttnLRP
citation: >-
  Achtibat et al. (2024). AttnLRP: Attention-Aware Layer-Wise Relevance Propagation for
  Transformers.
method: xbench.explainers.attnlrp:attnlrp
version: 1
needs: [propagation]
settings:
  site: word  # word (the word embeddings) | block (the embedding block's output)
