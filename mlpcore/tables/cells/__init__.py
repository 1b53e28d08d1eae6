"""Parse cells as numbers, dates and categories, and decide what a column holds."""
