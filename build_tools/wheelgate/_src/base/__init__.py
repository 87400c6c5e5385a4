"""Errors, reports, progress, child processes and the folders that wheelgate writes."""
