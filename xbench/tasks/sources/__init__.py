"""Where the data of a task come from: the sources in its definition, corpora, the hub or a URL."""
