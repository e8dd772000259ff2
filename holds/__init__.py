"""Whether it may start: emergency holds and spend caps."""
