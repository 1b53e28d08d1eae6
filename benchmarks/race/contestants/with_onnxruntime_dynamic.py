"""ONNX Runtime's dynamic int8. It scales each batch by its range, so a row's answer depends on the others."""

from ..workloads import INT8, Workload
from . import with_onnxruntime


class Entry(with_onnxruntime.Entry):
    dynamic = True

    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.precision == INT8
