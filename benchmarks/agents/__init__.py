"""Each agent as a program that does one `Job`, read from its standard input, in an environment of its own."""
