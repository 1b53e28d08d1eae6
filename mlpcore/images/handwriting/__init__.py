"""Separate ink from paper, and bring a written character to one form."""
