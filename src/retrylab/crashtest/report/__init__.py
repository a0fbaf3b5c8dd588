"""From trials to findings and questions, as text, JSON and a page."""
