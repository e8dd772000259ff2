"""The keys that each kind of file may hold, and what each value may be when judged alone."""
