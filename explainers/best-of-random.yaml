description: The best of ten random maps on each example; the control for faml.
display_name: Best of random
method: xbench.explainers.controls:BestOfRandom
version: 1
kinds: [classifier, prompted, next-token, span, multi-label, regression, token]
role: control
signed: false
seeded: true
departures:
  - It is a control, which picks a random map by the evaluation metric on the evaluated example.
settings:  # As in faml.
  candidates: 10
  metric: comprehensiveness
  protocol: standard
