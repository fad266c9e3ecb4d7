description: A sparse linear model of the response's log-odds, from random subsets of the sources.
source: Cohen-Wang et al. 2024
display_name: ContextCite
citation: >-
  Cohen-Wang et al. (2024). ContextCite: Attributing Model Generation to Context.
method: xbench.explainers.ablation:contextcite
version: 1
kinds: [generation]
one_at_a_time: true
favoured_by: [lds]
departures:
  - Sentences are found by sentencex and not NLTK. Only under --protocol contextcite is the prompt tokenised again after a removal.
settings:
  masks: 64
  keep: 0.5      # the chance that a mask keeps a source
  penalty: 0.01  # of the lasso
  unit: sentence   # both follow the protocol, unless they are set
  removal: delete  # delete | retokenise
