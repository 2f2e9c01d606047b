"""The figures of `sapwood.plot`."""
