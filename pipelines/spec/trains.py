"""The index of release trains. A family, written YYYY.MM, is a set of engines that move together."""

CURRENT_TRAIN = "2026.12"

# Each family and the engines that it runs, newest first.
TRAINS = {
    "2026.12": ("duckdb", "spark"),
    "2026.11": ("duckdb", "spark"),
    "2026.10": ("duckdb",),
    "2026.09": ("duckdb",),
}

# The current family and the two before it.
SUPPORTED_TRAINS = tuple(family for family in TRAINS if family <= CURRENT_TRAIN)[:3]
