"""The dashboard and the report: the same views of the queries' answers."""
