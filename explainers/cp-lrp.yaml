description: Conservative relevance propagation, through attention's values only.
source: Ali et al. 2022
display_name: CP-LRP
citation: >-
  Ali et al. (2022). XAI for Transformers: Better Explanations through Conservative Propagation.
method: xbench.explainers.attnlrp:cp_lrp
version: 1
needs: [propagation]
departures:
  - Its rules are those of CP-LRP in the LXT library, which also holds the gate of a gated block constant.
settings:
  site: word
