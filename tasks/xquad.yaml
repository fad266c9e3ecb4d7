description: Questions on a Wikipedia paragraph, to which the model writes the answer (XQuAD)
credit: Artetxe et al. 2020; Rajpurkar et al. 2016
licence: CC BY-SA 4.0
model: google/flan-t5-small
rationales: true
verbatim: true
columns: {context: context, question: question}
splits: {train: 87599, validation: 1190}
default_split: validation
fit: {train: train}  # SQuAD's training rows, which are in English.
sources:
  - data: xquad/{subset}/validation.parquet
    splits: {validation: validation}
  - hub: google/xquad
    config: xquad.{subset}
    splits: {validation: validation}
  - data: squad/train.parquet
    splits: {train: train}
  - hub: rajpurkar/squad
    splits: {train: train}
prompt:
  template: |-
    Context: {context}

    Question: {question}

    Answer with a few words from the context.
  cue: "Answer:"
  one_line: true
  max_new_tokens: 32
default_subset: en
subsets: {en: {}, ar: {}, de: {}, el: {}, es: {}, hi: {}, ro: {}, ru: {}, th: {}, tr: {}, vi: {}, zh: {}}
