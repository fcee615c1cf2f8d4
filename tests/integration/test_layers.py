"""The tree keeps the shape that docs/architecture.md describes."""
import collections
import re

import pytest

from support.daemon import ROOT

pytestmark = pytest.mark.unsanitized

# A layer may include what those that it names may, and themselves.
BUILDS_ON = {
    "proto": [],
    "client": ["proto"],
    "daemon/base": ["proto"],
    "daemon/runtime": ["daemon/base"],
    "daemon/source": ["daemon/runtime", "daemon/reader"],  # a Delta table's log holds Parquet
    "daemon/reader": ["daemon/base"],
    "daemon/http": ["daemon/runtime"],
    "daemon/settings": ["daemon/source", "daemon/reader"],
    "daemon/build": ["daemon/settings"],
    "daemon/inspect": ["daemon/build"],
    "daemon/state": ["daemon/runtime"],
    "daemon/versions": ["daemon/state", "daemon/build"],
    "daemon/fleet": ["daemon/versions"],
    "daemon/catalog": ["daemon/fleet"],
    "daemon/query": ["daemon/catalog"],
    "daemon/share": ["daemon/query"],
    "daemon/api": ["daemon/share", "daemon/http", "daemon/inspect"],
}
MOST_MODULES = 22


def below(layer):
    return {layer}.union(*map(below, BUILDS_ON[layer]))


def sources(*folders):
    return [path for folder in folders for path in sorted((ROOT / folder).rglob("*.[ch]"))]


@pytest.mark.parametrize("layer", BUILDS_ON)
def test_a_layer_includes_only_those_below_it(layer):
    allowed = tuple(f"{folder}/" for folder in below(layer))
    assert sources(layer)
    assert not [(str(source.relative_to(ROOT)), header) for source in sources(layer)
                for header in re.findall(r'#include "((?:proto|client|daemon)/.*)"',
                                         source.read_text())
                if not header.startswith(allowed)]


def test_a_tag_is_defined_once():
    places = collections.defaultdict(list)
    for source in sources("proto", "daemon", "client"):
        for tag in re.findall(r"\b(?:struct|union|enum) (\w+) \{", source.read_text()):
            places[tag].append(str(source.relative_to(ROOT)))
    assert len(places) > 100
    assert not {tag: files for tag, files in places.items() if len(files) > 1}


def test_no_folder_has_too_many_modules():
    modules = {source.with_suffix("") for source in sources("proto", "daemon")}
    counts = collections.Counter(str(module.parent.relative_to(ROOT)) for module in modules)
    assert not {folder: count for folder, count in counts.items() if count > MOST_MODULES}
