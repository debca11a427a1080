"""Tables in Markdown, and figures held against their targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    measure: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    def row(self):
        if self.at_least is not None:
            return [self.measure, self.value, f"at least {shown(self.at_least)}", verdict(self.value >= self.at_least)]
        if self.at_most is not None:
            return [self.measure, self.value, f"at most {shown(self.at_most)}", verdict(self.value <= self.at_most)]
        return [self.measure, self.value, "", ""]


def verdict(met):
    return "met" if met else "**missed**"


def shown(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(heads, rows):
    for row in [heads, ["---"] * len(heads), *rows]:
        print("| " + " | ".join(map(shown, row)) + " |")
    print(flush=True)
