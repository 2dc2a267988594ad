"""Every public function, estimator and command, timed beside what a user would call instead."""
