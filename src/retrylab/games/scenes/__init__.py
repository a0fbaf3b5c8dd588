"""Turns a position into the plain data that a browser draws."""
