"""Writes the results of a run as JUnit XML, which CI services display."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hushcount.conformance.outcome import Outcome, Result

_CHILD = {"failed": "failure", "omitted": "skipped"}


def junit(outcome: Outcome) -> bytes:
    results = list(outcome.results)
    if not outcome.ok and not outcome.failures:
        results.append(Result("hello", "failed", "nothing was asked, so nothing passed"))
    root = Element("testsuites")
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.id.partition("/")[0], []).append(result)
    for group, members in groups.items():
        statuses = [result.status for result in members]
        suite = SubElement(root, "testsuite", name=group, tests=str(len(members)), errors="0")
        suite.set("failures", str(statuses.count("failed")))
        suite.set("skipped", str(statuses.count("omitted")))
        for result in members:
            case = SubElement(suite, "testcase", classname=f"hushcount.{group}", name=result.id)
            if result.status in _CHILD:
                child = SubElement(case, _CHILD[result.status], message=result.message)
                child.text = str(result)
    indent(root)
    xml: bytes = tostring(root, "utf-8", xml_declaration=True)
    return xml
