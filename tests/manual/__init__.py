"""What tests/test_docs.py needs to read the manual, to run its examples and to check those that cannot run."""
