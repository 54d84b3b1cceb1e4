"""The IPython host: running code, cell ids, clicks while busy and the Lab comm."""
