"""What is explained, with one file for each kind of model. `xbench.kinds` lists them."""
