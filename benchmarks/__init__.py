"""Measurements. They start real servers, and exit 1 when a target is missed."""
