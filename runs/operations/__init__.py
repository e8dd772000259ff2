"""Running an installation: metrics, retention and backups."""
