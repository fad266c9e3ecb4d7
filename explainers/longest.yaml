description: Ranks by length in characters, without whitespace; a control.
display_name: Longest
method: xbench.explainers.controls:longest
version: 1
role: control
signed: false
pooling: sum
