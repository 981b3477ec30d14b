"""Draws docs/benchmarks.svg from the output of `cargo bench --bench peers`, given on standard input."""

import sys

OPERATIONS = ["get", "put", "update", "query of 100", "batch get of 100", "batch write of 25", "transaction"]
BARS = [("dynasharp", 1, "#0072b2"), ("the SDK, mapped by hand", 4, "#999999"), ("the SDK with serde_dynamo", 3, "#e69f00")]
LEFT, WIDTH, BAR, GROUP, TOP = 140, 480, 14, 58, 64

rows = {cells[0]: cells for line in sys.stdin if (cells := line.strip("| \n").split(" | "))}
height = TOP + GROUP * len(OPERATIONS)
print(f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" font-family="sans-serif" font-size="12">')
print('<rect width="100%" height="100%" fill="white"/>')
print('<text x="10" y="20" font-weight="bold">Client time for a call on typical items. Shorter is better; each call has its own scale.</text>')
for x, (name, _, colour) in zip([LEFT, LEFT + 110, LEFT + 300], BARS):
    print(f'<rect x="{x}" y="34" width="12" height="12" fill="{colour}"/><text x="{x + 17}" y="44">{name}</text>')
for group, operation in enumerate(OPERATIONS):
    top, micros = TOP + GROUP * group, [float(rows[f"typical: {operation}"][column]) for _, column, _ in BARS]
    print(f'<text x="{LEFT - 10}" y="{top + 25}" text-anchor="end">{operation}</text>')
    for bar, (value, (_, _, colour)) in enumerate(zip(micros, BARS)):
        y, width = top + BAR * bar, round(WIDTH * value / max(micros))
        print(f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR - 2}" fill="{colour}"/><text x="{LEFT + width + 5}" y="{y + 10}">{value:.3g} µs</text>')
print("</svg>")
