description: KernelSHAP on fewer samples, which deleting tokens makes half as long.
display_name: KernelSHAP (fast)
extends: shap
kinds: [classifier, next-token, prompted, multi-label, regression, generation]
settings:
  per_token: 6
  removal: delete
