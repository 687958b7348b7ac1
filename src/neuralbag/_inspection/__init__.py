"""What a model makes of labelled rows: metrics, importance, dependence and suspect columns."""
