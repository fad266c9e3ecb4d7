description: Highlights just the predicted answer; the control for question answering.
display_name: Predicted span
method: xbench.explainers.controls:predicted_span
version: 1
role: control
kinds: [span]
signed: false
