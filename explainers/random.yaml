description: Uniform random scores; the floor that every explainer should clear.
display_name: Random
method: xbench.explainers.controls:random
version: 1
role: floor
signed: false
seeded: true
implied:
  unit: token  # what gets one draw: token | word | sentence | passage
