description: The drop in probability when one token is replaced.
source: Zeiler and Fergus 2014
display_name: Occlusion
citation: >-
  Zeiler and Fergus (2014). Visualizing and Understanding Convolutional Networks.
method: xbench.explainers.sampling:occlusion
version: 1
settings:
  baseline: mask
  output: probability
implied:
  unit: token  # what is switched off together: token | word | sentence | passage
