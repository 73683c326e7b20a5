"""The grader's sandboxed pytest support: the runner, and the observer and judge of the blinded run."""
