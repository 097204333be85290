"""Download the ud-ewt and wnut17 corpora from their publishers, at pinned commits, into FOLDER/corpora."""

import argparse
import hashlib
import http.client
import os
import sys
import urllib.request
from pathlib import Path
from typing import NamedTuple

from corpora import DATA

GITHUB = "https://raw.githubusercontent.com"
EWT = "UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb"
WNUT = "leondz/emerging_entities_17/e52a2d2a71ac1a051ca2d532eef28653c5c02603"
CREDITS = """\
ud-ewt: Silveira et al. 2014 and the Universal Dependencies contributors, CC BY-SA 4.0
wnut17: Derczynski et al. 2017, with crowd workers, CC BY 4.0"""


class Download(NamedTuple):
    name: str  # under corpora/
    source: str  # under the server's address
    sha256: str


DOWNLOADS = [
    Download(
        "ud-ewt/train.conllu",
        f"{EWT}/en_ewt-ud-train.conllu",
        "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
    ),
    Download(
        "ud-ewt/dev.conllu",
        f"{EWT}/en_ewt-ud-dev.conllu",
        "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
    ),
    Download(
        "ud-ewt/test.conllu",
        f"{EWT}/en_ewt-ud-test.conllu",
        "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
    ),
    Download(
        "wnut17/train.conll",
        f"{WNUT}/wnut17train.conll",
        "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5",
    ),
    Download(
        "wnut17/dev.conll",
        f"{WNUT}/emerging.dev.conll",
        "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8",
    ),
    Download(
        "wnut17/test.conll",
        f"{WNUT}/emerging.test.annotated",
        "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0",
    ),
]


class FetchError(Exception):
    pass


def fetch(download: Download, server: str, folder: Path) -> str:
    """Put one file in place, whole or not at all, and say what was done."""
    target = folder / "corpora" / download.name
    if target.exists():
        if hashlib.sha256(target.read_bytes()).hexdigest() != download.sha256:
            raise FetchError(f"{target}: differs from the published file; move it away to download that")
        return f"{target}: already there"
    url = f"{server.rstrip('/')}/{download.source}"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise FetchError(f"{url}: {error}; check the connection and run again") from None
    if hashlib.sha256(content).hexdigest() != download.sha256:
        raise FetchError(f"{url}: wrong checksum, so {target} was not written")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return f"{target}: {len(content):,} bytes"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=DATA, help="default: $CRFTAG_DATA, or the checkout"
    )
    parser.add_argument(
        "--server", default=GITHUB, help="a mirror with the same paths (default: %(default)s)"
    )
    args = parser.parse_args(arguments)
    try:
        for download in DOWNLOADS:
            print(fetch(download, args.server, args.folder))
    except (FetchError, OSError) as error:
        sys.exit(str(error))
    print(CREDITS)


if __name__ == "__main__":
    main()
