"""wheelgate's implementation, in layers. The public names are in `wheelgate` itself."""
