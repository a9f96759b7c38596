"""Packs the static binary as a wheel, from which pip installs it as the `sluice` command."""

import argparse
import base64
import hashlib
import platform
import stat
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def pack(binary: Path, version: str, folder: Path) -> None:
    # The binary needs no C library, so it serves the oldest of either kind that pip knows for both architectures.
    platforms = [f"{system}_{platform.machine()}" for system in ("manylinux_2_17", "manylinux2014", "musllinux_1_1")]
    # A version such as 1.0.0-rc1 may have no dash in a wheel's name.
    stem = f"sluice_cli-{version.replace('-', '')}"
    info, command = f"{stem}.dist-info", f"{stem}.data/scripts/sluice"
    metadata = (
        f"Metadata-Version: 2.4\nName: sluice-cli\nVersion: {version.replace('-', '')}\n"
        "Summary: Crawl pipelines for Scrapy, on Kubernetes or on a laptop\n"
        "License-Expression: Apache-2.0\nLicense-File: LICENSE\nDescription-Content-Type: text/markdown\n\n"
    )
    tags = "".join(f"Tag: py3-none-{name}\n" for name in platforms)
    files = {
        command: binary.read_bytes(),
        f"{info}/METADATA": metadata.encode() + (CHECKOUT / "README.md").read_bytes(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: sluice\nRoot-Is-Purelib: false\n{tags}".encode(),
        f"{info}/licenses/LICENSE": (CHECKOUT / "LICENSE").read_bytes(),
    }
    record = "".join(record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(folder / f"{stem}-py3-none-{'.'.join(sorted(platforms))}.whl", "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == command else 0o644)) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("version")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    pack(args.binary, args.version, args.folder)
