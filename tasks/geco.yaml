description: Female or male forms of sentences, in which the words that differ are the truth (GECO)
credit: Wilming et al. 2024
licence: BSD-3-Clause (authors' repository); the sentences are adapted from Wikipedia
# The embeddings train too, since the authors found that mass accuracy depends on that.
recipe:
  start: distilbert/distilbert-base-uncased
  settings: {epochs: 2, train_embeddings: true}
  minutes: 6
labels: [female, male]
rationales: true
verbatim: true
splits: {train: 2576, test: 644}
default_split: test
fit: {train: train}
sources:
  - data: geco/{subset}/{split}.parquet
    format: geco
notes:
  - GECO's marked words are a truth about the data. A model may use other words as well.
prompt:
  instruction: Is the subject of each sentence female or male? Answer in one word.
  template: "Sentence: {text}"
  cue: "Subject:"
  label_words: {female: female, male: male}
  demonstrations:  # Written for xbench.
    - {text: "She packs a bag and leaves for the coast .", label: female}
    - {text: "He hides the letter under the stairs .", label: male}
    - {text: "The king returns to his castle at dawn .", label: male}
    - {text: "The widow sells her house and moves away .", label: female}
subsets:
  all: {}   # Every gendered word changes.
  subj: {}  # Only those of the subject do.
