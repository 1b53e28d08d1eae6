"""Find the cells of a table in a file or in memory."""
