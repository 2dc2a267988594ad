"""What is built on a model: the paper's tables, script types and the demo."""
