"""The collector: gives agents jobs, stores their runs, and answers queries."""
