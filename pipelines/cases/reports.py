"""The results as files: JUnit XML for a CI server, and one page for a person."""

import re
from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from django.template.loader import render_to_string

from pipelines.cases.results import CaseResult, summary_of

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_junit(project: str, results: Sequence[CaseResult]) -> str:
    root = Element("testsuites", _totals(results), name=project)
    for pipeline, grouped in groupby(results, key=lambda result: result.case.pipeline):
        own = list(grouped)
        suite = SubElement(root, "testsuite", _totals(own), name=pipeline)
        for result in own:
            case, seconds = result.case, f"{result.seconds:.3f}"
            element = SubElement(
                suite, "testcase", classname=pipeline, name=case.name, file=case.file, time=seconds
            )
            if result.verdict != "passed":
                tag = "error" if result.is_broken else "failure"
                SubElement(element, tag, message=result.headline).text = result.explanation
            SubElement(element, "system-out").text = "\n".join(result.log)
    indent(root)
    text = _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def as_html(project: str, results: Sequence[CaseResult]) -> str:
    worst_first = sorted(results, key=lambda result: result.verdict == "passed")
    context = {"project": project, "results": worst_first, "summary": summary_of(results)}
    return render_to_string("pipelines/case_report.html", context)


def _totals(results: Sequence[CaseResult]) -> dict[str, str]:
    verdicts = [result.verdict for result in results]
    return {
        "tests": str(len(verdicts)),
        "failures": str(verdicts.count("failed")),
        "errors": str(verdicts.count("error")),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
