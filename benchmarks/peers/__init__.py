"""Headrace beside dbt-duckdb, SQLMesh, Dagster, Prefect and Airflow, and beside bare Iceberg commits."""
