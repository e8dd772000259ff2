"""Takes a task order and returns an outcome. Imports no Django."""
