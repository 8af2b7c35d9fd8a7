#!/usr/bin/env python3
"""Writes eccodes.txt.gz, the splitter's GRIB key definitions, from ecCodes' definition files.

    python3 split/tables/generate.py [--check]

It needs the pinned ecCodes, with `codes_info` on the PATH. The table is lines of tab-separated
fields, grouped into definitions that each begin with `@NAME`:

    concept   VALUE  KEY=EXPECTED...        a key's value when all the conditions hold
    codes     NUMBER  ABBREVIATION
    aliases   KEY  OTHER                    the key for date, time or step in an ECMWF stream
    layout    KEY  OFFSET  WIDTH  FLAGS  LISTS...

A layout's flags are `s` or `u` (signed or not), and `m` if all ones mean missing. Each list is
`+COUNT*SIZE` if it precedes the key and shifts it, or `@COUNT*SIZE` if it contains the key.
"""

import argparse
import gzip
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

VERSION = Path(__file__).with_name("eccodes-version").read_text().strip()
TABLE = Path(__file__).with_name("eccodes.txt.gz")

CONCEPT_FILES = re.compile(
    r"(shortName|paramId|typeOfLevel|typeOfLevelConcept|marsLevtypeConcept|stepType"
    r"|MTG2SwitchConcept|MTG2SwitchViaTablesVersionConcept)(\.(legacy|lte33|chemsplit))?\.def"
)
INLINE_CONCEPTS = [
    ("grib1/gridType", "grib1/section.4.def"),
    ("grib2/gridType", "grib2/section.3.def"),
    ("grib2/datasetForLocal", "grib2/section.4.def"),
    ("grib2/stepTypeInternal", "grib2/templates/template.4.statistical.def"),
]
# The other gridType conditions only control encoding, and do not distinguish grid types.
GRID_KEYS = {"dataRepresentationType", "gridDefinitionTemplateNumber", "PLPresent", "centre"}
CODE_TABLES = [
    "common/c-1",
    "common/c-11",
    "grib1/3",
    "grib1/local/ecmf/3",
    "grib1/local/rjtd/3",
    "mars/class",
    "mars/stream",
    "mars/type",
]
# The glob of each family of layout files, and its start offset in the section.
LAYOUTS = [
    ("grib2/templates/template.4.*.def", 9),
    ("grib2/local/ecmf/template.4.*.def", 9),
    ("grib1/local.98.*.def", 41),
]
# The two forms of the forecast time in template 44: the standard two bytes, and the common four,
# which ecCodes assumes for all but the shortest sections.
FORECAST_TIME_44 = re.compile(r"if \( new\(\)[^{]*== 45[^{]*\{([^}]*)\}\s*else\s*\{([^}]*)\}")
# Conditions on stored keys that are true for every standard-conforming message.
ASSUMED_TRUE_CONDITIONS = (
    "section4Length>14",
    "numberOfWaveDirections > 0",
    "numberOfWaveFrequencies > 0",
)

STATEMENT = re.compile(
    r"\b(?P<kind>unsigned|signed|codetable|flags|ieeefloat|ibmfloat|byte|ascii|ksec1expver)"
    r"(?:\[(?P<width>\d+)\])?\s+(?P<key>\w+)\s*(?:\[(?P<length>\w+)\])?(?P<rest>[^;]*);"
    r"|\bpad\s+\w+\((?P<padding>\d+)\)"
    r"|\balias\s+(?P<alias>\w+)\s*=\s*(?P<target>\w+)"
    r"|\blist\s*\(\s*(?P<count>\w+)\s*\)\s*\{"
    r"|(?P<stop>\bpadto\w*\s|\btemplate\w*\s+\w+\s+\")"
    r"|(?P<open>(?:\bif\b[^{]*)?\{)"
    r"|(?P<close>\})"
)


def read_definition(path: Path) -> str:
    """Reads a definition file and strips its comments."""
    return re.sub(r"(?m)(^|[\s;{}])#.*$", r"\1", path.read_text(encoding="latin-1"))


def parse_concept(text: str, included_keys: set[str] | None = None) -> Iterator[str]:
    for match in re.finditer(r"""('[^'\n]*'|"[^"\n]*"|-?\w+)\s*=\s*\{([^}]*)\}""", text):
        tokens = [match[1].strip("'\"")]
        for key, expected in re.findall(r"(\w+)\s*=\s*([^;]+);", match[2]):
            if included_keys is None or key in included_keys:
                tokens.append(key + "=" + re.sub(r"""[\s'"\[\]()]""", "", expected))
        yield "\t".join(tokens)


def parse_codes(text: str) -> Iterator[str]:
    for number, abbreviation in re.findall(r"(?m)^(\d+) +(\S+)", text):
        if number != abbreviation:
            yield f"{number}\t{abbreviation}"


def parse_aliases(text: str) -> Iterator[str]:
    """Yields the unconditional MARS aliases."""
    while (unconditional := re.sub(r"\{[^{}]*\}", "", text)) != text:
        text = unconditional
    for key, target in re.findall(r"\balias\s+mars\.(date|time|step)\s*=\s*(\w+)", text):
        yield f"{key}\t{target}"


def expand_includes(root: Path, path: Path) -> str:
    """Reads a definition file and expands its includes recursively."""
    return re.sub(
        r'\b(?:include|template\s+mars_labeling|template_nofail\s+fireTemplate)\s+"([^"]+)"',
        lambda match: expand_includes(root, root / match[1]),
        read_definition(path),
    )


def parse_layout(text: str, offset: int) -> Iterator[str]:
    """Yields the location of each integer key whose offset depends only on list lengths."""
    locations: dict[str, list[str]] = {}
    shifts: list[str] = []
    blocks: list[str] = []
    count, list_start, list_keys = "", 0, list[str]()
    for match in STATEMENT.finditer(text):
        is_conditional = "conditional" in blocks
        if match["stop"] or (is_conditional and (match["kind"] or match["padding"])):
            break
        if match["length"]:
            shifts.append(f"+{match['length']}*{match['width'] or 4}")
        elif match["kind"]:
            width = int(match["width"] or 4)
            if match["kind"] in ("unsigned", "signed", "codetable", "flags") and width <= 4:
                flags = "s" if match["kind"] == "signed" else "u"
                flags += "m" if "can_be_missing" in match["rest"] else ""
                locations[match["key"]] = [str(offset), str(width), flags, *shifts]
                list_keys.append(match["key"])
            offset += width
        elif match["padding"]:
            offset += int(match["padding"])
        elif match["alias"]:
            if not is_conditional and match["target"] in locations:
                locations[match["alias"]] = locations[match["target"]]
        elif match["count"]:
            blocks.append("list")
            count, list_start, list_keys = match["count"], offset, []
        elif match["open"]:
            is_true = any(condition in match["open"] for condition in ASSUMED_TRUE_CONDITIONS)
            blocks.append("taken" if is_true else "conditional")
        elif blocks.pop() == "list":
            for key in list_keys:
                locations[key].append(f"@{count}*{offset - list_start}")
            shifts.append(f"+{count}*{offset - list_start}")
            offset = list_start
    return ("\t".join([key, *tokens]) for key, tokens in locations.items())


def iter_definitions(root: Path) -> Iterator[tuple[str, Iterator[str]]]:
    def get_name(path: Path) -> str:
        return path.relative_to(root).with_suffix("").as_posix()

    for path in sorted(root.glob("grib[12]/**/*.def")):
        if CONCEPT_FILES.fullmatch(path.name):
            yield get_name(path), parse_concept(read_definition(path))
    for definition_name, file in INLINE_CONCEPTS:
        key = definition_name.split("/")[1]
        body = re.split(rf"concept {key}\b[^{{]*\{{", read_definition(root / file))[1]
        body = re.split(r"\}\s*\}", body)[0] + "}"
        # On ties, ecCodes uses the last rule of a concept file, but the first of an inline concept.
        yield (
            definition_name,
            reversed(list(parse_concept(body, GRID_KEYS if key == "gridType" else None))),
        )
    for table in CODE_TABLES:
        yield table, parse_codes((root / f"{table}.table").read_text(encoding="latin-1"))
    for path in sorted(root.glob("mars/grib.*.*.def")):
        if lines := list(parse_aliases(read_definition(path))):
            yield get_name(path), iter(lines)
    for pattern, offset in LAYOUTS:
        for path in sorted(root.glob(pattern)):
            if re.fullmatch(r"\w+\.\d+\.\d+\.def", path.name):
                name, text = get_name(path), expand_includes(root, path)
                yield name, parse_layout(FORECAST_TIME_44.sub(r"\2", text), offset)
                if FORECAST_TIME_44.search(text):
                    short_name = name.replace("templates/", "templates/short/")
                    yield short_name, parse_layout(FORECAST_TIME_44.sub(r"\1", text), offset)


def run_codes_info(flag: str) -> str:
    return subprocess.check_output(["codes_info", flag], text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate the table of GRIB keys.")
    parser.add_argument("--check", action="store_true", help="only compare with the stored table")
    check = parser.parse_args().check
    if (version := run_codes_info("-v")) != VERSION:
        sys.exit(
            f"the table is pinned to ecCodes {VERSION}, but the installed version is {version}"
        )
    root = Path(run_codes_info("-d"))
    lines = (line for name, body in iter_definitions(root) for line in [f"@{name}", *body])
    table = "".join(f"{line}\n" for line in lines).encode()
    if not check:
        TABLE.write_bytes(gzip.compress(table, mtime=0))
    elif gzip.decompress(TABLE.read_bytes()) != table:
        sys.exit(f"{TABLE} is out of date")


if __name__ == "__main__":
    main()
