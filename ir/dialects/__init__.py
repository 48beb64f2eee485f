"""Op definitions, one module for each dialect."""
