"""The patch network: its definition, its training and its fast evaluation."""
