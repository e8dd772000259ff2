"""Where rows go. Each sink can tell whether a delivery has landed, and so takes each one once."""
