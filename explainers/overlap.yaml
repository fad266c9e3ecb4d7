description: Ranks by the words shared with the response; a control.
display_name: Word overlap
method: xbench.explainers.controls:overlap
version: 1
role: control
kinds: [generation]
signed: false
pooling: sum
settings:
  unit: sentence  # follows the protocol, unless it is set
