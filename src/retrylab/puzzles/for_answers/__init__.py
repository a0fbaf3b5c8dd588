"""A game for each exercise that is about kills or races. Its goal is to break a rule of that exercise."""

from retrylab.puzzles.for_answers import bash, python

GAMES = python.GAMES | bash.GAMES
