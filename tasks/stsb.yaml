description: How alike two sentences are in meaning, from 0 to 5
credit: Cer et al. 2017; this copy by May 2021
licence: scores CC BY-SA 4.0; texts mixed, some under Microsoft Research's terms
recipe: {start: sentence-transformers/all-MiniLM-L6-v2, minutes: 3, settings: {rate: 1.0e-4}}
head: regression
columns: {text: sentence1, text_pair: sentence2, label: similarity_score}
verbatim: true
splits: {train: 5749, validation: 1500, test: 1379}
default_split: test
fit: {train: train, selection: validation}
sources:
  - data: stsb/en/{split}.parquet
  - hub: PhilipMay/stsb_multi_mt
    config: en
    splits: {train: train, validation: dev, test: test}
