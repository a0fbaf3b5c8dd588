"""Games in which the learner steps and kills real processes. See docs/play.md."""
