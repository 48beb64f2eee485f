"""The report: what a program copies and allocates, and why."""
