description: Ranks by position, the last unit highest; a control.
display_name: Last
method: xbench.explainers.controls:last
version: 1
role: control
signed: false
pooling: max
