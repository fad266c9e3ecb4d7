description: Attention from the position that the head reads, averaged over heads.
display_name: Attention
citation: >-
  Bahdanau et al. (2015). Neural Machine Translation by Jointly Learning to Align and Translate.
method: xbench.explainers.attention:attention
version: 1
needs: [attention]
signed: false
settings:
  layers: last  # last | all
