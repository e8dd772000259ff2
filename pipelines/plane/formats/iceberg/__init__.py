"""Apache Iceberg, version 2, in a SQL catalog."""
