"""Turn the values of parsed columns into a network's inputs."""
