"""Passes that trade precision for size or speed. They run only on request."""
