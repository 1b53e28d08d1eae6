"""PyTorch with the forward and backward passes compiled by Inductor. Compiling is not timed."""

import torch
import torch._inductor.config

from ..problems import Problem
from ..workloads import ONE_ROW, TRAIN, Workload
from . import with_pytorch

torch._inductor.config.compile_threads = 1  # a pool of compilers would still be starting during the timing


class Entry(with_pytorch.Entry):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return with_pytorch.Entry.can_run(workload) and workload.task != ONE_ROW

    def __init__(self, workload: Workload, problem: Problem, threads: int) -> None:
        super().__init__(workload, problem, threads)
        torch.compiler.reset()
        self.reset()
        X, y = self.rows(problem.X), self.rows(problem.y)
        if workload.task == TRAIN:
            self.loss = torch.compile(self.loss, dynamic=False, fullgraph=True)
            self.loss(X[: workload.batch_size].clone(), y[: workload.batch_size].clone()).backward()
        else:
            self.outputs = torch.compile(self.outputs, dynamic=False, fullgraph=True)
            self.outputs(X)
