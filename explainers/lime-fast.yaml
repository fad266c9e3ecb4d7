description: LIME on fewer samples. It deletes tokens, so its samples are shorter too.
display_name: LIME (fast)
extends: lime
kinds: [classifier, next-token, prompted, multi-label, regression, generation]
version: 2
one_at_a_time: false
departures:
  - Its samples are chosen to tell the tokens apart, and are not independent draws.
settings:
  per_token: 4
  candidates: 24
  removal: delete
  output: logit
earlier:
  1: {departures: [], settings: {per_token: 6, candidates: 1, output: probability}}
