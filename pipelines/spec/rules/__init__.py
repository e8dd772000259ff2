"""The rules that relate one field to another, and the plans built from what passes them."""
