"""Files in, frozen declarations and findings out. Imports no Django."""
