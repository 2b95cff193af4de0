"""Keeps a numpydoc entry such as ``x, depth, embed`` as one entry of the API reference.

Griffe would repeat it for each name, and give them all the type of the first.
"""

from itertools import groupby

import griffe


class GroupedParameters(griffe.Extension):
    def on_object(self, *, obj, **_):
        for section in obj.docstring.parsed if obj.docstring else ():
            if section.kind is griffe.DocstringSectionKind.parameters:
                groups = groupby(section.value, lambda entry: entry.description or entry.name)
                section.value = [join(list(group), obj.docstring.value) for _, group in groups]


def join(entries, docstring):
    if len(entries) == 1:
        return entries[0]
    names = ", ".join(entry.name for entry in entries)
    annotation = entries[0].annotation if f"{names} :" in docstring else None
    return griffe.DocstringParameter(
        names, annotation=annotation, description=entries[0].description
    )
