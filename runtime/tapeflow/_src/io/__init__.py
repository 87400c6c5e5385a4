"""Files on local disk, in memory and on servers."""
