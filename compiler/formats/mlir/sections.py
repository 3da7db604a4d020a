"""Several programs in one text, between lines of `// -----`."""

import re

SEPARATOR = "// -----"


def split(text: str) -> list[str]:
    """Each section is padded with leading newlines, so that errors have the file's line numbers."""
    sections, lines = [], 0
    for section in re.split(rf"(?m)^[ \t\ufeff]*{SEPARATOR}.*", text):
        sections.append("\n" * lines + section)
        lines += section.count("\n")
    return sections


def holds_ir(section: str) -> bool:
    """Whether it has more than comments."""
    return bool(re.sub(r"//.*|[\s\ufeff]+", "", section))
