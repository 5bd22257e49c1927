"""Learning the parameters of a kernel together with its support vector machine."""
