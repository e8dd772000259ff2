"""The base: settings, URLs, the Celery app, the entry point and shared page parts."""
