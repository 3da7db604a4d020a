"""Running a program: in the interpreter, or on its target's real runtime."""
