"""The `netsim` command: thin functions over the Python API."""
