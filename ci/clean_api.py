"""Write the public namespaces from their marks; `clean_api.py check` only checks them."""

from _bootstrap import run_wheelgate

run_wheelgate("api", paths=("generate",))
