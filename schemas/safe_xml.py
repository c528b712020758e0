"""The one XML parser. It never expands an entity, and never opens what a document names."""

import re
from typing import Any

from lxml import etree

from pgmio.core import limits
from pgmio.core.errors import FormatError


def parse(data: bytes) -> etree._Element:
    """The root element, without comments. A DOCTYPE is fine, unless it declares entities."""
    parser = etree.XMLParser(
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        huge_tree=True,  # a table can be longer than libxml2's 10 MB limit on one text
    )
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        line, column = error.position
        cause = re.sub(r",? line \d+, column \d+.*", "", error.msg, flags=re.DOTALL).strip()
        where = f"line {line}, column {column}"
        raise FormatError(f"not well-formed XML: {cause}", where, "syntax") from None
    docinfo: Any = root.getroottree().docinfo
    declarations = docinfo.internalDTD
    declared = declarations is not None and any(True for _ in declarations.iterentities())
    if declared or any(True for _ in root.iter(etree.Entity)):
        message = "the file uses XML entities, which pgmio never expands; write the text in place"
        raise FormatError(message, code="entity")
    level, depth = [root], 1
    while level := [child for element in level for child in element if len(child)]:
        depth += 1
        limits.NESTING.check(depth, f"line {level[0].sourceline}")
    return root
