"""The comparison as a picture."""

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt

from .roster import LIMIT, OURS

PANELS = [
    ("per_second", "Calls a second, 256 in flight", "{:,.0f}"),
    ("p50_ms", "One call at a time, p50 in ms", "{:.2f}"),
]


def draw(path, results):
    names = sorted(results, key=lambda name: results[name]["per_second"])
    colours = [{OURS: "#0b6bcb", LIMIT: "#dfe3e8"}.get(name, "#98a2ad") for name in names]
    figure, panels = plt.subplots(1, len(PANELS), figsize=(9, 3.2), sharey=True, layout="constrained")
    for panel, (key, title, form) in zip(panels, PANELS, strict=True):
        bars = panel.barh(names, [results[name][key] for name in names], color=colours)
        panel.bar_label(bars, fmt=form, padding=3)
        panel.set_title(title, loc="left", fontsize=11)
        panel.margins(x=0.18)
        panel.xaxis.set_visible(False)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None} if str(path).endswith(".png") else None)
