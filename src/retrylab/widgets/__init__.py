"""What a notebook draws in the browser. Python makes plain data, and the modules in static/ draw it."""
