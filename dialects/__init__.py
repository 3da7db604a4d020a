"""The IR: a shared core, and the ops, verifier and printer of each dialect."""
