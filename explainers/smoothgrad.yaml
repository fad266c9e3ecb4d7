description: Input times the mean gradient over noisy copies of the embeddings.
source: Smilkov et al. 2017
display_name: SmoothGrad
citation: >-
  Smilkov et al. (2017). SmoothGrad: removing noise by adding noise.
method: xbench.explainers.sampled_gradients:smoothgrad
version: 1
needs: [gradients]
one_at_a_time: true
seeded: true
departures:
  - The mean gradient is multiplied by the embedding and summed, to give one signed score per token.
settings:
  samples: 25  # at most 10,000
  noise: 0.1   # the deviation, as a share of the range of the text's embeddings
  site: word
