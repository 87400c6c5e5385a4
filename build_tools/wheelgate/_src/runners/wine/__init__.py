"""Windows wheels under wine."""
