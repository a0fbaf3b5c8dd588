"""Turns the trials into findings and questions, as text, JSON and a page."""
