"""Work in a process of its own, which contains its crashes and its memory, and can be killed."""
