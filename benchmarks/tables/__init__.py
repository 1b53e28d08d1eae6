"""The race on real tables, and how `fit` grows with the rows."""
