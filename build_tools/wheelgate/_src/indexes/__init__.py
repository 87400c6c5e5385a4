"""The one client that reads an index, and the index of a rehearsal."""
