"""A fast multilayer perceptron for the CPU."""
