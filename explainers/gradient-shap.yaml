description: Gradients at random points on the line from a baseline token to the input.
source: Lundberg and Lee 2017
display_name: GradientSHAP
citation: >-
  Lundberg and Lee (2017). A Unified Approach to Interpreting Model Predictions.
method: xbench.explainers.sampled_gradients:gradient_shap
version: 1
needs: [gradients]
one_at_a_time: true
seeded: true
departures:
  - This is Captum's GradientShap with one baseline and no noise, so it estimates what ig computes.
settings:
  samples: 25     # at most 10,000
  baseline: mask  # mask | pad | unk | zero | a token
  site: word
