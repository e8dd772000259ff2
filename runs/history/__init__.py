"""A pipeline's runs side by side."""
