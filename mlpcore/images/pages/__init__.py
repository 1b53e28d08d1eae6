"""Finds the characters on a page: ink, then forms, rows, cuts and the best way to read them."""
