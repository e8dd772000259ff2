CALLS: dict[str, object] = {}
