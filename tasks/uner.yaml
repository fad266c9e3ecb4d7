description: The tag of each named entity in English web text
credit: Mayhew et al. 2024 (Universal NER, English EWT)
licence: CC BY-SA 4.0
model: dslim/bert-base-NER
columns: {id: idx}
splits: {validation: null, test: null}
default_split: test
fit: {train: validation}
sources:
  - data: uner_en_ewt/{split}.parquet
