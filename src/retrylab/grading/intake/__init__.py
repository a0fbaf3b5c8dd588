"""Reading downloads and class lists, to find each student's notebooks. No student's code is run here."""
