"""The agent: finds OpenCL devices, has workers measure them, and reports to a collector."""
