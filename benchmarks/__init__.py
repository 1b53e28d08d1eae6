"""Scripts that reproduce the figures in the manual. Run them from the top of a clone."""
