description: Ranks by position, the first unit highest; a control.
display_name: First
method: xbench.explainers.controls:first
version: 1
role: control
signed: false
pooling: max
