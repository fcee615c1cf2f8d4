"""One line of the report."""
import dataclasses
import statistics


def figure(number):
    for size, suffix in ((1e9, " G"), (1e6, " M")):
        if number >= size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:,.0f}" if number >= 999.5 else f"{number:.3g}"


def with_spread(samples):
    low, high = figure(min(samples)), figure(max(samples))
    return figure(statistics.median(samples)) + (f" ({low} to {high})" if low != high else "")


@dataclasses.dataclass
class Result:
    """A target is for our median over the peer's. Without a peer, or if `absolute`, for ours."""

    work: str
    unit: str
    ours: list
    peer: tuple = None  # its name and its samples
    at_least: float = None
    at_most: float = None
    absolute: bool = False

    @property
    def median(self):
        return statistics.median(self.ours)

    @property
    def peer_median(self):
        return statistics.median(self.peer[1])

    @property
    def relative(self):
        return self.peer and not self.absolute

    @property
    def target(self):
        times = "×" if self.relative else ""
        if self.at_least is not None:
            return f"≥ {self.at_least:.3g}{times}"
        return f"≤ {self.at_most:.3g}{times}" if self.at_most is not None else ""

    @property
    def verdict(self):
        judged = self.median / self.peer_median if self.relative else self.median
        if not self.target:
            return ""
        met = judged >= self.at_least if self.at_least is not None else judged <= self.at_most
        return "met" if met else "MISSED"

    def figures(self):
        return [f"{self.work} ({self.unit})", with_spread(self.ours),
                f"{self.peer[0]}: {with_spread(self.peer[1])}" if self.peer else "",
                f"{figure(self.median / self.peer_median)}×" if self.peer else ""]

    def cells(self):
        return [*self.figures(), self.target, self.verdict]
