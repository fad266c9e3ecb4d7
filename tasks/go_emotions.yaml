description: Reddit comments, each with one or more of 28 emotions
credit: Demszky et al. 2020
licence: Apache-2.0
recipe:
  start: sentence-transformers/all-MiniLM-L6-v2
  settings: {rows: 8000, rate: 3.0e-4}
  minutes: 3
labels: [admiration, amusement, anger, annoyance, approval, caring, confusion, curiosity, desire,
         disappointment, disapproval, disgust, embarrassment, excitement, fear, gratitude, grief,
         joy, love, nervousness, optimism, pride, realization, relief, remorse, sadness, surprise,
         neutral]
columns: {label: labels}
verbatim: true
splits: {train: 43410, validation: 5426, test: 5427}
default_split: test
fit: {train: train, selection: validation}
sources:
  - data: go_emotions/{split}.parquet
  - hub: google-research-datasets/go_emotions
    config: simplified
notes:
  - Some comments in GoEmotions are offensive.
