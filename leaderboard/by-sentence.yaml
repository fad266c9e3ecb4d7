name: by-sentence
description: The standard protocol with whole sentences as the units, for long documents.
extends: standard
ranking: {unit: sentence}
plausibility: {ranking: {unit: sentence}}
