"""The explorer: a page that uses only the public API, and the same view as one file."""
