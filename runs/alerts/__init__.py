"""Telling people, once for each incident."""
