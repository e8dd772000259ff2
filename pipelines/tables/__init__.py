"""The catalog: declared tables, their reconciler and their pages."""
