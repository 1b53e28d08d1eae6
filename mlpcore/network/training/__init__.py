"""Run a `train` call: feed the engine or SciPy, and decide when to stop."""
