"""The stages of `train`, each a function of arrays, so that several recipes can share one."""
