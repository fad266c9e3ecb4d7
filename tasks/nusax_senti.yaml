description: Sentiment of Indonesian reviews and posts, in three classes
credit: Winata et al. 2023
licence: CC BY-SA 4.0
recipe:
  start: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  settings: {epochs: 3, rate: 1.0e-4}
  minutes: 3
labels: [negative, neutral, positive]
verbatim: true
segment_length: 25
splits: {train: 500, validation: 100, test: 400}
default_split: test
fit: {train: train, selection: validation}
sources:
  - data: nusax_senti/indonesian/{split}.parquet
prompt:
  instruction: Is each Indonesian text negative, neutral or positive? Answer in one word.
  template: "Text: {text}"
  cue: "Sentiment:"
  label_words: {negative: negative, neutral: neutral, positive: positive}
  demonstrations:  # Written for xbench.
    - {text: Supnya enak dan pelayannya ramah., label: positive}
    - {text: Toko itu buka pukul sembilan., label: neutral}
    - {text: Kamarnya kotor dan bau., label: negative}
