"""Finding the candidates for each answer in a notebook. No student's code is run here."""
