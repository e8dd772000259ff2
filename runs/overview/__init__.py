"""What needs attention in an environment, and finding things in it."""
