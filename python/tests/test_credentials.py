"""No exception, repr or file contains a password, whichever argument holds it."""

import traceback
from pathlib import Path

import pytest
from support import EXAMPLES, VALLEY, WET_DAY

import daybook
from daybook import cluster

MARKER = "SECRET"
# However a parser splits one of these, the host is invalid or on loopback.
URLS = [
    f"http://me:{MARKER}@127.0.0.1:1/x.csv",
    f"http://127.0.0.1:{MARKER}/{MARKER}@127.0.0.1:1/x.csv",
    f"http://127.0.0.1:1?{MARKER} é#{MARKER}@127.0.0.1:1/x.csv",
    f"http://127.0.0.1:1/x.csv?token={MARKER}",
    f"ftp://me:{MARKER}@127.0.0.1:1/x.csv",
]
LOCATION_CALLS = {
    "open": lambda repo, url: daybook.open(url),
    "init": lambda repo, url: daybook.init(url),
    "clone": lambda repo, url: daybook.clone(url),
    "clone_path": lambda repo, url: daybook.clone("weather", url),
    "pull": lambda repo, url: repo.pull(url),
    "push": lambda repo, url: repo.push(url),
    "import_ghcn": lambda repo, url: repo.import_ghcn(url),
    "import_table": lambda repo, url: repo.import_table("t", url, key="k"),
    "write": lambda repo, url: repo.log().write(url),
    "scan": lambda repo, url: daybook.rainiest(url),
    "rainiest_out": lambda repo, url: repo.rainiest(out=url),
    "split_input": lambda repo, url: daybook.split(url, "out"),
    "split_output": lambda repo, url: daybook.split("in.grib", url),
}
STRING_CALLS = {
    "download": lambda repo, url: repo.import_ghcn(years=2024, source=url),
    "connect": lambda repo, url: cluster.connect(url),
    "remote_name": lambda repo, url: repo.add_remote(url, "."),
    "table_name": lambda repo, url: repo.show(url),
}


def assert_fails_without_marker(call, repo, url):
    with pytest.raises(daybook.DaybookError) as caught:
        call(repo, url)
    error = caught.value
    assert MARKER not in "".join(
        [*traceback.format_exception(error), repr(error), str(vars(error))]
    )


def test_exceptions_contain_no_password(repo):
    for url in URLS:
        for call in (LOCATION_CALLS | STRING_CALLS).values():
            assert_fails_without_marker(call, repo, url)
        # `Path` collapses the two slashes after the scheme.
        for call in LOCATION_CALLS.values():
            assert_fails_without_marker(call, repo, Path(url))
    for path in Path().rglob("*"):
        assert MARKER not in str(path)
        assert path.is_dir() or MARKER.encode() not in path.read_bytes()


@pytest.mark.parametrize(
    "call",
    [
        lambda repo, text: repo.import_ghcn(EXAMPLES / "ghcn", message=text),
        lambda repo, text: repo.correct("prcp", station=VALLEY, to=2024, scale=2, message=text),
        lambda repo, text: repo.revert("main", message=text),
        lambda repo, text: repo.rewind(WET_DAY, message=text),
        lambda repo, text: repo.merge("as-published", message=text),
    ],
)
def test_message_with_password_is_rejected(repo, call):
    before = repo.status()
    assert_fails_without_marker(call, repo, f"Copied from {URLS[0]}")
    assert repo.status() == before


def test_repr_and_remotes_contain_no_password(repo, server):
    repo.push(server.directory)
    url = server.url.replace("://", f"://me:{MARKER} é@:{MARKER}@") + f"?token={MARKER}"
    remote = daybook.open(url)
    assert repo.add_remote("private", url) == server.url
    shown = [remote, remote.at("HEAD"), remote.location, repo.pull(url), repo.remotes()]
    assert MARKER not in repr([*shown, daybook.clone(url, "copy").remotes()])
