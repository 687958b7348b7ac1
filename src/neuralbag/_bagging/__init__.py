"""Out-of-bag sizing for any scikit-learn estimator, and for existing forests."""
