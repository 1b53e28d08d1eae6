"""`Model`: a network with its input encoding and its target."""
