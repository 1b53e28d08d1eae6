"""FANN 2.2 through ctypes, with denormals flushed.

It always has biases and lacks ReLU and softmax. It trains a row at a time, by squared error with momentum.
"""

import ctypes
import platform
from collections.abc import Callable
from ctypes import POINTER, c_float, c_int, c_uint, c_void_p

import numpy as np

from ..problems import Problem, layer_activations
from ..workloads import FULL, MOMENTUM, ONE_ROW, TRAIN, Workload
from . import Contestant

ACTIVATIONS = {"linear": (0, 1.0), "sigmoid": (3, 0.5), "tanh": (5, 1.0)}  # FANN's code and steepness
INCREMENTAL_TRAINING = LINEAR_ERROR = 0
ERROR_FIELDS = [("errno", c_int), ("error_log", c_void_p), ("error_text", c_void_p)]


class Network(ctypes.Structure):
    """The start of `struct fann`, as far as the weights. FANN's own setter takes quadratic time."""

    _fields_ = (
        *ERROR_FIELDS,
        ("learning_rate", c_float),
        ("momentum", c_float),
        ("connection_rate", c_float),
        ("network_type", c_int),
        ("first_and_last_layer", c_void_p * 2),
        ("n_neurons_inputs_outputs", c_uint * 3),
        ("weights", POINTER(c_float)),
    )


class TrainingData(ctypes.Structure):
    _fields_ = (*ERROR_FIELDS, ("shape", c_uint * 3), ("inputs", c_void_p), ("outputs", c_void_p))


try:
    fann = ctypes.CDLL("libfloatfann.so.2")
except OSError as error:
    raise ImportError("no FANN library (apt-get install libfann-dev)") from error
fann.fann_create_standard_array.restype = POINTER(Network)
fann.fann_train_epoch.restype = c_float
fann.fann_run.restype = c_void_p

if platform.machine() == "x86_64":
    libm, float_mode = ctypes.CDLL("libm.so.6"), (c_uint * 8)()
    libm.fegetenv(float_mode)
    float_mode[7] |= 0x8040  # MXCSR: flush to zero, denormals are zero
    libm.fesetenv(float_mode)


class Entry(Contestant):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        recipe = (workload.optimizer, workload.batch_size, workload.loss)
        fits = (
            recipe == ("momentum", 1, "squared_error") if workload.task == TRAIN else workload.task == ONE_ROW
        )
        return fits and workload.precision == FULL and set(layer_activations(workload)) <= set(ACTIVATIONS)

    def __init__(self, workload: Workload, problem: Problem, threads: int) -> None:
        super().__init__(workload, problem, threads)
        self.net = None

    def reset(self) -> None:
        sizes = self.workload.sizes
        fann.fann_destroy(self.net)
        self.net = net = fann.fann_create_standard_array(len(sizes), (c_uint * len(sizes))(*sizes))
        for layer, name in enumerate(layer_activations(self.workload), start=1):
            fann.fann_set_activation_function_layer(net, ACTIVATIONS[name][0], layer)
            fann.fann_set_activation_steepness_layer(net, c_float(ACTIVATIONS[name][1]), layer)
        fann.fann_set_training_algorithm(net, INCREMENTAL_TRAINING)
        fann.fann_set_train_error_function(net, LINEAR_ERROR)
        net.contents.learning_rate, net.contents.momentum = self.workload.learning_rate, MOMENTUM
        weights = np.concatenate([np.vstack(layer).T.ravel() for layer in self.problem.layers])
        np.ctypeslib.as_array(net.contents.weights, weights.shape)[:] = weights

    def train(self) -> None:
        X, y, _ = self.problem
        rng, self.losses = np.random.default_rng(0), []
        for _ in range(self.workload.epochs):
            order = rng.permutation(len(X))  # shuffling pointers is quicker than FANN's shuffle of the rows
            inputs, outputs = (part.ctypes.data + order * part.strides[0] for part in (X, y))
            shape = (*X.shape, y.shape[1])
            data = TrainingData(shape=shape, inputs=inputs.ctypes.data, outputs=outputs.ctypes.data)
            self.losses.append(fann.fann_train_epoch(self.net, ctypes.byref(data)))

    def row_predictor(self) -> Callable:
        """A NumPy row in and a new array out, as for the others, by the cheapest way that ctypes has."""
        net, run = self.net, fann.fann_run
        address = run(net, self.problem.X.ctypes)  # FANN always answers in the same buffer
        outputs = np.frombuffer((c_float * self.workload.sizes[-1]).from_address(address), np.float32)

        def predict(x: np.ndarray) -> np.ndarray:
            run(net, x.tobytes())
            return outputs.copy()

        return predict

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return np.array(list(map(self.row_predictor(), rows)))
