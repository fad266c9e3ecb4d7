description: The reviews, put to a language model
labels: [negative, positive]
sources:
  - file: reviews.csv
prompt:
  template: "a book , {text} , the book was"
  label_words: {negative: bad, positive: good}
  demonstrations: [{text: slow, label: negative}]
