"""Writing a program: as the files of the dialect that it is in, or in a format of IR."""
