"""The RunService over the Connect protocol."""

API_PREFIX = "/runninglake.v1.RunService/"
