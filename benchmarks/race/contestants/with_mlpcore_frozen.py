"""mlpcore's frozen copy in full precision. It is shown beside `MLP.predict`, which is the one judged."""

from ..workloads import FULL, TRAIN, Workload
from . import with_mlpcore


class Entry(with_mlpcore.Entry):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.task != TRAIN and workload.precision == FULL

    def reset(self) -> None:
        self.freeze()
