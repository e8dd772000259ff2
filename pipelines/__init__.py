"""What is computed: declarations, revisions, tables and the plane that executes them."""
