"""Whether a camera can be trusted: its rates, its latency and what its pictures look like.

Times are seconds of `time.monotonic`, never stamps, which may be zero, jump or pause with a bag.
"""

import threading
from collections import deque
from typing import NamedTuple

import numpy as np

OK, WARN, ERROR = range(3)
RATE_WINDOW = 2.0
LATENCY_WINDOW = 10.0
HOLD = 1.0  # how long one bad frame stays on the report
SAMPLES_A_SIDE = 64
BLACK_LEVEL, BLACK_SHARE = 20, 0.99  # a night road still has lamps above this
WHITE_LEVEL, WHITE_SHARE = 245, 0.9
LOSS_SHARE = 0.1


class Limits(NamedTuple):
    silence_timeout: float
    latency_budget: float


class Problem(NamedTuple):
    """At ERROR the camera is blind: no detections does not mean an empty road."""

    level: int
    kind: str
    detail: str


class Health:
    """One camera's record. The executor and the camera's worker both write to it."""

    def __init__(self, now: float) -> None:
        self._lock = threading.Lock()
        self._started = now
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=2048)  # time, frames lost just before
        self._answers: deque[tuple[float, float]] = deque(maxlen=2048)  # time, latency
        self._counts = dict.fromkeys(["received", "answered", "dropped", "undecodable"], 0)
        self._failure = (-np.inf, "")
        self._detections = 0
        self._sample = np.zeros(0, np.uint8)
        self._changed_at = self._inspected_at = now
        self._exposure: Problem | None = None

    def arrived(self, now: float, lost: int, displaced: bool) -> None:
        """A frame came, after `lost` that never did. It may have `displaced` one that was waiting."""
        with self._lock:
            self._arrivals.append((now, lost))
            self._counts["received"] += 1
            self._counts["dropped"] += lost + displaced

    def answered(self, arrived_at: float, now: float, detections: int) -> None:
        with self._lock:
            self._answers.append((now, now - arrived_at))
            self._counts["answered"] += 1
            self._detections = detections

    def failed(self, now: float, reason: str) -> None:
        with self._lock:
            self._counts["undecodable"] += 1
            self._failure = (now, reason)

    def inspect(self, bgr: np.ndarray, arrived_at: float) -> None:
        """Look for a frozen, black or blown-out picture on a sparse grid of its pixels."""
        row_step, column_step = (max(side // SAMPLES_A_SIDE, 1) for side in bgr.shape[:2])
        sample = bgr[::row_step, ::column_step].copy()
        exposure = None
        if np.count_nonzero(sample <= BLACK_LEVEL) >= BLACK_SHARE * sample.size:
            exposure = Problem(ERROR, "black", "the picture is black")
        elif np.count_nonzero(sample >= WHITE_LEVEL) >= WHITE_SHARE * sample.size:
            exposure = Problem(ERROR, "blown out", "the picture is white")
        with self._lock:
            if not np.array_equal(sample, self._sample):
                self._sample, self._changed_at = sample, arrived_at
            self._exposure, self._inspected_at = exposure, arrived_at

    def problems(self, now: float, limits: Limits, busy_since: float | None = None) -> list[Problem]:
        """`busy_since` is when the frame that is being worked on arrived."""
        with self._lock:
            age = self._age(now)
            if age > limits.silence_timeout:
                return [Problem(ERROR, "silent", f"no frames for {age:.1f} s")]
            found = [self._exposure] if self._exposure else []
            unchanged = self._inspected_at - self._changed_at
            if unchanged >= limits.silence_timeout and not self._exposure:
                found.append(Problem(ERROR, "frozen", f"the picture has not changed for {unchanged:.1f} s"))
            failed_at, reason = self._failure
            answered_at = self._answers[-1][0] if self._answers else -np.inf
            if now - failed_at < HOLD or failed_at > answered_at:
                is_blind = failed_at - answered_at > limits.silence_timeout
                found.append(Problem(ERROR if is_blind else WARN, "undecodable", reason))
            latencies = _since(self._answers, now - HOLD)
            losses = _since(self._arrivals, now - RATE_WINDOW)
        waiting = 0.0 if busy_since is None else now - busy_since
        worst = max([waiting, *latencies])
        if worst > limits.latency_budget:
            detail = f"latency {worst * 1e3:.0f} ms is over the budget of {limits.latency_budget * 1e3:g} ms"
            is_stuck = waiting > limits.latency_budget + limits.silence_timeout
            found.append(Problem(ERROR if is_stuck else WARN, "late", detail))
        lost, sent = sum(losses), sum(losses) + len(losses)
        if lost > max(LOSS_SHARE * sent, 2):
            found.append(Problem(WARN, "lossy", f"{lost} of the last {sent:.0f} frames never arrived"))
        return found

    def figures(self, now: float) -> dict[str, str]:
        with self._lock:
            window = min(RATE_WINDOW, max(now - self._started, 0.1))
            rates = [len(_since(log, now - window)) / window for log in (self._arrivals, self._answers)]
            latencies = sorted(_since(self._answers, now - LATENCY_WINDOW)) or [np.nan]
            return {
                "rate_in_hz": f"{rates[0]:.1f}",
                "rate_out_hz": f"{rates[1]:.1f}",
                **{f"frames_{name}": str(count) for name, count in self._counts.items()},
                "latency_p50_ms": f"{latencies[len(latencies) // 2] * 1e3:.1f}",
                "latency_p99_ms": f"{latencies[len(latencies) * 99 // 100] * 1e3:.1f}",
                "last_frame_age_s": f"{self._age(now):.2f}",
                "detections": str(self._detections),
            }

    def _age(self, now: float) -> float:
        return max(now - (self._arrivals[-1][0] if self._arrivals else self._started), 0.0)


def _since(log: deque, start: float) -> list[float]:
    """The values of a (time, value) log from `start` on, newest first."""
    values = []
    for time, value in reversed(log):
        if time < start:
            break
        values.append(value)
    return values
