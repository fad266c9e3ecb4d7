description: Highlights just the entity whose tag is explained; the control for token classifiers.
display_name: Entity
method: xbench.explainers.controls:predicted_span
version: 1
role: control
kinds: [token]
signed: false
