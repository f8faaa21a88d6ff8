"""The contract between agents and the collector, and what both command lines share."""
