"""All of tapeflow's hand-written Python. The public modules are generated from its marks."""
