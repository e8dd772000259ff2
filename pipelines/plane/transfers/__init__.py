"""Extracts from databases, and exports to them and to volumes."""
