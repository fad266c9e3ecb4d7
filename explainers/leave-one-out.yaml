description: The drop in the response's log-probability without one source.
display_name: Leave-one-out
citation: >-
  Li et al. (2016). Understanding Neural Networks through Representation Erasure.
method: xbench.explainers.ablation:leave_one_out
version: 1
kinds: [generation]
one_at_a_time: true
favoured_by: [top1_drop, tau_loo]
settings:
  unit: sentence   # both follow the protocol, unless they are set
  removal: delete  # delete | retokenise
