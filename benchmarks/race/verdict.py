"""Judge mlpcore's result on a workload against its target."""

from typing import NamedTuple

from .runner import peer_times
from .workloads import TRAIN, Workload

OTHER_SHAPES_TARGET = 2
PEAK_SHARE_TARGET = 0.8
COLD_START_TARGET = 5
IMPORT_TARGET = 0.030
MAX_PREDICTION_ERROR = 1e-4


class Verdict(NamedTuple):
    peer: str  # the fastest one
    ratio: float
    target: str
    outcome: str  # "met", or why not


def peak_share(workload: Workload, seconds: float, record: dict) -> float:
    """Dense arithmetic done, as a share of all the cores' FMA peak. Skipping zeros can pass 1."""
    return workload.flops / seconds / (record["peak_gflops"] * 1e9)


def judge(workload: Workload, record: dict) -> Verdict | None:
    """None unless both mlpcore and a peer ran."""
    entries = record["results"][workload.key]
    peers = peer_times(entries)
    if "mlpcore" not in entries or not peers:
        return None
    peer = min(peers, key=peers.__getitem__)
    ours = entries["mlpcore"]
    ratio = peers[peer] / ours["seconds"]
    goal = workload.target or OTHER_SHAPES_TARGET
    if workload.target is None and peak_share(workload, peers[peer] / goal, record) > PEAK_SHARE_TARGET:
        target = f"{PEAK_SHARE_TARGET:.0%} of peak"
        fast = ratio > 1 and peak_share(workload, ours["seconds"], record) >= PEAK_SHARE_TARGET
    else:
        target, fast = f"{goal:g}x", ratio >= goal
    if workload.task == TRAIN:
        worst = max(entries[name]["mark"] for name in peers)
        allowed, fault = _allowed_loss(record["first_loss"][workload.key], worst), "learned less"
    else:
        allowed, fault = MAX_PREDICTION_ERROR, "wrong answers"
    return Verdict(peer, ratio, target, outcome(fast) if ours["mark"] <= allowed else f"missed: {fault}")


def _allowed_loss(first: float, peers: float) -> float:
    """The peers' final loss and a margin: each library shuffles in its own way, so good runs end apart."""
    return min(1.15 * peers, peers + 0.25 * (first - peers)) + 0.01 * first


def outcome(met: bool) -> str:
    return "met" if met else "missed"
