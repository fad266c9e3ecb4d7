description: Attention from the response, with a weight for each head that is learned once.
source: Cohen-Wang, Chuang and Madry 2025
display_name: AT2
citation: >-
  Cohen-Wang, Chuang and Madry (2025). Learning to Attribute with Attention.
method: xbench.explainers.at2:At2
version: 1
kinds: [generation]
needs: [attention, fitting]
one_at_a_time: true
seeded: true
favoured_by: [lds]
departures:
  - It is fitted on 64 rows by deleting the protocol's units. The authors use thousands, and hide single tokens from attention.
settings:
  rows: 64
  masks: 32  # for each of those rows
  keep: 0.5
  steps: 1000
  batch: 512
  rate: 1.0e-3
  unit: sentence   # both follow the protocol, unless they are set
  removal: delete  # delete | retokenise
