description: Highlights just the predicted answer; the control for question answering.
method: xbench.explainers.controls:predicted_span
version: 1
role: control
kinds: [span]
signed: false
