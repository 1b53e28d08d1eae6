"""Judge mlpcore's result on a workload against its target."""

import math
from typing import NamedTuple

from .contestants import OURS
from .workloads import BFLOAT16, FULL, INT8, TRAIN, Workload

OTHER_SHAPES_TARGET = 2
PEAK_SHARE_TARGET = 0.8
COLD_START_TARGET = 5
IMPORT_TARGET = 0.030
BFLOAT16_GAIN, BFLOAT16_GAIN_WIDTH = 1.4, 256  # over our own float32, in training on layers this wide
BFLOAT16_EXTRA_LOSS = 0.02
TIMING_NOISE = 0.05  # two runs of the same code differ by this much
# A prediction with more error than this is wrong, not rounded. problems.mark has the units.
MAX_ERRORS = {FULL: 1e-4, BFLOAT16: 0.1, INT8: 0.25}
NOT_JUDGED = "runs in float32 here"


class Verdict(NamedTuple):
    peer: str  # the fastest one
    peer_entry: dict
    ratio: float
    target: str
    outcome: str  # "met", or why not

    @property
    def is_judged(self) -> bool:
        return self.outcome != NOT_JUDGED


def peak_share(workload: Workload, seconds: float, record: dict) -> float:
    """Dense arithmetic done, as a share of the cores' peak in that precision. Skipping zeros can pass 1."""
    return (
        workload.flops / seconds / (record["engine"]["peaks"][workload.precision] * record["threads"] * 1e9)
    )


def is_sound(workload: Workload, entry: dict) -> bool:
    """Whether training did not diverge, or a prediction is right for its precision."""
    if workload.task == TRAIN:
        return math.isfinite(entry["mark"])
    return entry["mark"] <= MAX_ERRORS[workload.precision]


def peer_times(workload: Workload, record: dict) -> dict[str, float]:
    """Seconds for each peer whose answers count."""
    return {
        name: entry["seconds"]
        for name, entry in record["results"].get(workload.key, {}).items()
        if name not in OURS and is_sound(workload, entry)
    }


def judge(workload: Workload, record: dict) -> Verdict | None:
    """None unless both mlpcore and a peer ran. In bfloat16 a peer may use float32, where that is quicker."""
    forms = [workload, workload.in_float32] if workload.precision == BFLOAT16 else [workload]
    peers = [(name, record["results"][form.key][name]) for form in forms for name in peer_times(form, record)]
    ours = record["results"][workload.key].get("mlpcore")
    if ours is None or not peers:
        return None
    peer, theirs = min(peers, key=lambda pair: pair[1]["seconds"])
    ratio = theirs["seconds"] / ours["seconds"]
    goal = workload.target or OTHER_SHAPES_TARGET
    if workload.target is None and peak_share(workload, theirs["seconds"] / goal, record) > PEAK_SHARE_TARGET:
        target = f"{PEAK_SHARE_TARGET:.0%} of peak"
        fast = ratio > 1 and peak_share(workload, ours["seconds"], record) >= PEAK_SHARE_TARGET
    else:
        target, fast = f"{goal:g}x", ratio >= goal
    worst = max(entry["mark"] for _, entry in peers)
    faults = _faults_in_answers(workload, ours, theirs, worst, record) + _faults_beside_float32(
        workload, record
    )
    if faults:
        result = (
            f"missed: {', '.join(faults if fast or _falls_back(workload, record) else ['speed', *faults])}"
        )
    else:
        result = NOT_JUDGED if _falls_back(workload, record) else outcome(fast)
    return Verdict(peer, theirs, ratio, target, result)


def _falls_back(workload: Workload, record: dict) -> bool:
    return workload.precision == BFLOAT16 and record["engine"]["arithmetic"][BFLOAT16] != BFLOAT16


def _faults_in_answers(
    workload: Workload, ours: dict, fastest: dict, worst: float, record: dict
) -> list[str]:
    if workload.task == TRAIN:
        return (
            []
            if ours["mark"] <= _allowed_loss(record["first_loss"][workload.key], worst)
            else ["learned less"]
        )
    if not is_sound(workload, ours):
        return ["wrong answers"]
    return ["more error"] if workload.precision == INT8 and ours["mark"] > fastest["mark"] else []


def _faults_beside_float32(workload: Workload, record: dict) -> list[str]:
    """A lower precision is never slower than our float32. In training it gains, and learns as much."""
    ours, float32 = (record["results"].get(w.key, {}).get("mlpcore") for w in (workload, workload.in_float32))
    if workload.precision == FULL or float32 is None:
        return []
    trains = workload.task == TRAIN
    wide = trains and workload.batch_size > 1 and min(workload.sizes[1:-1]) >= BFLOAT16_GAIN_WIDTH
    least_gain = BFLOAT16_GAIN if wide and not _falls_back(workload, record) else 1 - TIMING_NOISE
    faults = []
    if (gain := float32["seconds"] / ours["seconds"]) < least_gain:
        faults.append(f"{gain:.2f}x our float32")
    if trains and ours["mark"] > (1 + BFLOAT16_EXTRA_LOSS) * float32["mark"]:
        faults.append("more loss than our float32")
    return faults


def _allowed_loss(first: float, peers: float) -> float:
    """The peers' final loss and a margin: each library shuffles in its own way, so good runs end apart."""
    return min(1.15 * peers, peers + 0.25 * (first - peers)) + 0.01 * first


def outcome(met: bool) -> str:
    return "met" if met else "missed"
