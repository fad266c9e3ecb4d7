# What a reader must know before citing the board. One with a task or a metric stands beside the
# tables that have it, and any other beside the overall answer.
limits:
  - text: >-
      The models are small, with at most 135 million parameters, and most tables have 100 or 200
      examples. The costly explainers are not on every table, so a winner is the best of those that
      ran. Explainers that need training got only minutes of it, with three seeds on the main
      table of sst2. All else has one seed.
  - metric: shortcut_precision
    text: >-
      Each shortcut is planted once, in one model. Another training seed can move a precision by
      more than its interval shows, and a planted token is easier to find than most real evidence.
  - text: >-
      Times are from one thread of several processors, so only large gaps count. Only esnli, xquad
      and demo show heatmaps.
  - metric: seqpg
    text: >-
      On seqpg the costly explainers are left out, but for ig, lime, shap and decompx on sst2. Those
      that ignore the class score 0.5, so the field is small.
  - task: movies
    text: >-
      The model learned from SST-2's sentences. 26 of the 30 reviews are cut to 512 tokens, and 24
      lose some of their rationale. Under by-sentence, whole sentences are ranked and removed, so
      those scores do not compare with the ones by token.
  - task: squad
    text: >-
      Removing a fifth of a passage leaves the answer almost no probability, so comprehensiveness
      would be saturated and is not given. The samplers and the fitted explainers were not run.
  - task: uner
    text: >-
      A tag depends most on the entity's own tokens, so the control entity, which only marks them,
      comes near the best.
  - task: blimp
    text: >-
      The rationale is often the first word, where GPT-2's attention rests whatever the text. That
      earns attention and rollout their MRR of 1 on three subsets, and the controls as much.
  - task: xquad
    text: >-
      A context has about five sentences, and the answer is a few words copied from one of them. So
      the control overlap, which only matches words, comes near the best.
  - task: xquad-swapped
    text: >-
      Each answer is a name that a small model copies from one sentence. That is the easiest case,
      and says little about long answers that draw on several passages.
  - task: demo
    text: >-
      The texts and their rationales are model-labelled, so this table only illustrates the
      explainers.
