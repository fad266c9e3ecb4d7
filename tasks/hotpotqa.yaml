description: Questions that need two of ten passages, to which the model writes the answer (HotpotQA)
credit: Yang et al. 2018
licence: CC BY-SA 4.0
model: google/flan-t5-small
rationales: true
splits: {train: 90447, validation: 7405}
default_split: validation
fit: {train: train}
sources:
  - data: hotpotqa/{split}.parquet
    format: hotpotqa
  - hub: hotpotqa/hotpot_qa
    config: distractor
    format: hotpotqa
prompt:
  template: |-
    Context: {context}

    Question: {question}

    Answer with a few words from the context.
  cue: "Answer:"
  one_line: true
  max_new_tokens: 32
