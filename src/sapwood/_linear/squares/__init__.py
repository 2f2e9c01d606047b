"""The routes to a least-squares or ridge answer."""
