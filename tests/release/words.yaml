extends: standard
ranking: {unit: word}
removal: {method: replace}
seqpg: {length: 6, confidence: 0}
consistency: {batch: 3}
search: {exact_up_to: 4, beam: 1}
