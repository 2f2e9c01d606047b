"""Web pages made from plain data. Each is one file, and needs no network."""
