"""File formats. Each reader turns a file into a `RawTable`, and `files.read_file` chooses one."""
