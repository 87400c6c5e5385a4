"""The rows of the table of ops, in one module for each family."""
