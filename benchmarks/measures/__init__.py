"""One module for each measure. Its `run(rounds)` returns its `Figures`."""
