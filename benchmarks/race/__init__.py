"""The race between mlpcore and its peers: `make race`, or `python -m benchmarks.race --help`."""
