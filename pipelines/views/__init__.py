"""The pages that show what is declared. Those that also show runs are in `runs.views`."""
