name: contextcite
version: 1
description: ContextCite (Cohen-Wang et al. 2024), for generated answers. Deletes text and tokenises again.
extends: standard
departures:
  - Sentences are found by sentencex and not NLTK, and lds uses 64 masks, since the paper's number was not found.
  - The prompt and the longest response are the task's. The authors allow 512 tokens.

kinds:
  generation:
    metrics: [top3_drop, lds, top1_drop, top5_drop]
    removal: {retokenise: true}
    generation: {end_token: true}
