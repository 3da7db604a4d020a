"""The file formats that programs are read from."""
