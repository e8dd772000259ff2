"""Pipelines composed in Python. No Django: it works in a plain script or a notebook."""

from pipelines.builder.building import PipelineBuilder
from pipelines.builder.declarations import LakeTable, Query
from pipelines.builder.errors import ExpectationFailed, InvalidPipeline, PipelineError, ValidationError
from pipelines.builder.reports import RunReport
from pipelines.builder.running import Pipeline
from pipelines.builder.terms import CdcChange, Expectation, OnViolation, PipelineMode, RunPolicy

__all__ = [
    "CdcChange",
    "Expectation",
    "ExpectationFailed",
    "InvalidPipeline",
    "LakeTable",
    "OnViolation",
    "Pipeline",
    "PipelineBuilder",
    "PipelineError",
    "PipelineMode",
    "Query",
    "RunPolicy",
    "RunReport",
    "ValidationError",
]
