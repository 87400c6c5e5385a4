"""Receipts and records: what ran where, and what made each file."""
