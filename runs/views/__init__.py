"""The pages that show runs, those of pipelines among them."""
