"""General estimators in scikit-learn's style, and the linear algebra and input checks that they share."""
