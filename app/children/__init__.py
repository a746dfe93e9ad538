"""Work in a process of its own, which contains crashes, memory and H2O's global connection."""
