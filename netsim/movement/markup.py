"""Streaming XML, with no document types, entities or external references."""

import io
from collections.abc import Callable
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from netsim.errors import InputError
from netsim.movement.content import MAX_LINE_BYTES, MAX_POINTS, check_limit

MAX_DEPTH = 32
MAX_TAGS = 2 * MAX_POINTS

Visit = Callable[[list[str], AttributesImpl, int], list[str] | None]


class _Walker(ContentHandler):
    def __init__(self, visit: Visit, line_number: Callable[[], int]) -> None:
        super().__init__()
        self.visit, self.line_number = visit, line_number
        self.text: list[str] | None = None
        self.path: list[str] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self.path.append(name.rpartition(":")[2])
        check_limit(len(self.path), MAX_DEPTH, "nested XML elements")
        check_limit(len(attrs), 200, "attributes in an XML element")
        self.text = self.visit(self.path, attrs, self.line_number())

    def endElement(self, name: str) -> None:
        self.path.pop()
        self.text = None

    def characters(self, content: str) -> None:
        if self.text is not None:
            self.text.append(content)


def walk(data: bytes, visit: Visit) -> None:
    """Call visit(names from the root, attributes, line number) at each element. A list it returns gets the text."""
    from defusedxml import DefusedXmlException
    from defusedxml.expatreader import create_parser

    check_limit(data.count(b"<") + data.count(b"&"), MAX_TAGS, "XML tags and references")
    for start in range(0, len(data) - MAX_LINE_BYTES, MAX_LINE_BYTES):
        if data.find(b"<", start, start + MAX_LINE_BYTES) < 0:
            raise InputError(f"has an XML tag or text longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
    parser = create_parser(forbid_dtd=True, bufsize=MAX_LINE_BYTES)
    parser.setContentHandler(_Walker(visit, parser.getLineNumber))
    try:
        parser.parse(io.BytesIO(data.lstrip()))
    except InputError:
        raise
    except DefusedXmlException:
        raise InputError("declares a DOCTYPE or entities, which are refused; remove the declaration") from None
    except SAXParseException as error:
        raise InputError(
            f"line {error.getLineNumber()}: the XML is cut short or damaged ({error.getMessage()})"
        ) from None
    except (LookupError, ValueError) as error:
        raise InputError(f"declares an encoding that cannot be read ({error}); save it as UTF-8") from None


class _RootFound(Exception):
    pass


def root_name(data: bytes) -> str:
    def stop(path: list[str], attributes: AttributesImpl, line_number: int) -> None:
        raise _RootFound(path[0])

    try:
        walk(data, stop)
    except _RootFound as found:
        return str(found)
    raise InputError("is XML without an element")
