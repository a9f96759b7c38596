"""The standard job on inputs of other shapes, and with steps."""

from .measure import STANDARD_JOB, Bench, Spec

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
    base = None
    for label, name, more in SHAPES:
        corpus = bench.corpus(name)
        figures = bench.repeated(corpus, {**STANDARD_JOB, **more})
        rate = corpus.size / figures.wall / 1e6
        base = base or rate
        items = corpus.items / figures.wall
        print(f"{label:24} {figures} {rate:5.0f} MB/s ({rate / base:.2f}x) {items:9.0f} items/s", flush=True)
