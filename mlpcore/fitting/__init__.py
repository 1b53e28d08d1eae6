"""`fit`: from raw images or a table to a trained `Model`."""
