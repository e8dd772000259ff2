#!/usr/bin/env python
"""`./manage.py X` is `headrace X`."""

from console.cli import main

if __name__ == "__main__":
    main()
