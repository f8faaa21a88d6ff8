"""Results in DuckDB; credentials and jobs in SQLite, out of reach of users' SQL."""
