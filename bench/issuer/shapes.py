"""The standard job on inputs of other shapes, and with steps."""

from .measure import LARGE_BYTES, STANDARD_JOB, Bench, Figures, Spec, median

STEPS: Spec = {
    "explodeInputItems": "products",
    "steps": [{"filter": "price > `0`"}, {"set": {"stars": "rating.value"}}],
}
SHAPES: list[tuple[str, str, Spec]] = [
    ("standard", "standard", {}),
    ("ten times the corpus", "ten-times", {}),
    ("explode, filter and set", "bundles", STEPS),
    ("100-byte items", "small-items", {}),
    ("100 kB items", "large-items", {}),
    ("20,000 tiny files", "tiny-files", {}),
    ("one 5 GB file", "one-file", {}),
]


def run(bench: Bench) -> None:
    """The shapes take turns, so that a slow minute slows them all. A corpus of gigabytes is run once, at the end."""
    rounds: dict[str, list[Figures]] = {label: [] for label, _, _ in SHAPES}
    small = [shape for shape in SHAPES if bench.corpus(shape[1]).size < LARGE_BYTES]
    for label, name, more in small * bench.rounds + [shape for shape in SHAPES if shape not in small]:
        rounds[label].append(bench.once(bench.corpus(name), {**STANDARD_JOB, **more}))
    base = None
    for label, name, _ in SHAPES:
        corpus, figures = bench.corpus(name), median(rounds[label])
        rate = corpus.size / figures.wall / 1e6
        base = base or rate
        items = corpus.items / figures.wall
        print(f"{label:24} {figures} {rate:5.0f} MB/s ({rate / base:.2f}x) {items:9.0f} items/s", flush=True)
