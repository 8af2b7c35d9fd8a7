"""Generates the world outline for Daybook's maps from Natural Earth's 1:50m data.

    npm pack world-atlas@2.0.2
    python3 climate/scripts/make_world.py world-atlas-2.0.2.tgz > climate/src/map/world.svg

Natural Earth is in the public domain; the npm package world-atlas provides it as TopoJSON.
The output is two SVG paths in plain longitude and latitude, with north up.
"""

import json
import math
import sys
import tarfile
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

Point = tuple[float, float]

UNITS_PER_DEGREE = 25
TOLERANCE_DEGREES = 0.04


def decode_arcs(topology: Any) -> list[list[Point]]:
    x_scale, y_scale = topology["transform"]["scale"]
    x_origin, y_origin = topology["transform"]["translate"]
    arcs = []
    for steps in topology["arcs"]:
        xs, ys = (accumulate(axis) for axis in zip(*steps, strict=True))
        points = zip(xs, ys, strict=True)
        arcs.append([(x * x_scale + x_origin, y * y_scale + y_origin) for x, y in points])
    return arcs


def iter_rings(collection: Any) -> Iterator[list[int]]:
    """Yields each ring as arc indices; ~n is arc n reversed."""
    for geometry in collection["geometries"]:
        polygons = geometry["arcs"] if geometry["type"] == "MultiPolygon" else [geometry["arcs"]]
        for polygon in polygons:
            yield from polygon


def unwrap_longitudes(line: list[Point]) -> list[Point]:
    """Extends longitudes beyond ±180, so that a line is continuous at the antimeridian."""
    unwrapped = line[:1]
    for x, y in line[1:]:
        unwrapped.append((x + 360 * round((unwrapped[-1][0] - x) / 360), y))
    return unwrapped


def simplify_line(line: list[Point], tolerance: float) -> list[Point]:
    """Simplifies `line` with the Douglas-Peucker algorithm."""
    if len(line) < 3:
        return line
    (x0, y0), (x1, y1) = line[0], line[-1]
    length = math.dist(line[0], line[-1])

    def get_distance(index: int) -> float:
        x, y = line[index]
        if length == 0:
            return math.dist(line[index], line[0])
        return abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) / length

    farthest = max(range(1, len(line) - 1), key=get_distance)
    if get_distance(farthest) <= tolerance:
        return [line[0], line[-1]]
    return simplify_line(line[: farthest + 1], tolerance)[:-1] + simplify_line(
        line[farthest:], tolerance
    )


def project_ring(ring: list[Point]) -> Iterator[list[Point]]:
    """Closes a ring that circles the pole, and repeats one that crosses the antimeridian."""
    ring = unwrap_longitudes(ring)
    # Small islands have stations too, so a ring is not simplified to fewer than 5 points.
    ring = simplified if len(simplified := simplify_line(ring, TOLERANCE_DEGREES)) > 4 else ring
    if abs(ring[0][0] - ring[-1][0]) > 180:
        if max(y for _, y in ring) < -89:
            return
        ring = [*ring, (ring[-1][0], -90), (ring[0][0], -90)]
    for shift in (-360, 0, 360):
        if any(abs(x + shift) < 180 for x, _ in ring):
            yield [(x + shift, y) for x, y in ring]


def format_path(line: list[Point]) -> str:
    grid = [(round(x * UNITS_PER_DEGREE), round(-y * UNITS_PER_DEGREE)) for x, y in line]
    steps = [f"{b[0] - a[0]} {b[1] - a[1]}" for a, b in pairwise(grid) if a != b]
    return f"M{grid[0][0]} {grid[0][1]}l{' '.join(steps)}".replace(" -", "-") if steps else ""


def read_member(archive: tarfile.TarFile, name: str) -> str:
    member = archive.extractfile(f"package/{name}")
    if member is None:
        sys.exit(f"the package's {name} is not a file")
    return member.read().decode()


def main(package: str) -> None:
    with tarfile.open(package) as archive:
        topology = json.loads(read_member(archive, "countries-50m.json"))
        licence = read_member(archive, "LICENSE")
    arcs = decode_arcs(topology)

    land = ""
    for ring in iter_rings(topology["objects"]["land"]):
        points = [point for n in ring for point in (arcs[n] if n >= 0 else arcs[~n][::-1])]
        land += "".join(format_path(piece) for piece in project_ring(points))

    arc_counts = Counter(
        max(n, ~n) for ring in iter_rings(topology["objects"]["countries"]) for n in ring
    )
    shared_arcs = (arcs[n] for n, count in sorted(arc_counts.items()) if count > 1)
    borders = "".join(
        format_path(simplify_line(unwrap_longitudes(arc), TOLERANCE_DEGREES)) for arc in shared_arcs
    )

    print("<!-- Natural Earth 1:50m, public domain. Made by climate/scripts/make_world.py")
    print(f"from the npm package world-atlas:\n\n{licence}-->")
    print(f'<g transform="scale({1 / UNITS_PER_DEGREE})">')
    print(f'<path class="land" d="{land}"/>')
    print(f'<path class="borders" d="{borders}"/>')
    print("</g>")


if __name__ == "__main__":
    main(sys.argv[1])
