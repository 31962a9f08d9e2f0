"""Puts QEMU, Debian's kernel and a small system for it in .tools/linux, for `make interop`.

The packages are unpacked and never installed, so it needs no root. It needs Debian on x86-64.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ibgold.fabric.errors import FabricError
from ibgold.fabric.tools.unpack import Apt, unpack

FOLDER = Path(__file__).resolve().parents[1] / ".tools/linux"
_PROGRAMS = ("rdmacm-utils", "ibverbs-providers", "iproute2", "libgcc-s1")
# Nothing names crc32_generic, and rxe needs a CRC-32.
_MODULES = ("virtio_pci", "virtio_net", "crc32_generic", "rdma_rxe", "rdma_ucm")
_INIT = """\
#!/bin/busybox sh
/bin/busybox mkdir -p /busybox /proc /sys /dev
/bin/busybox --install -s /busybox
export PATH=/busybox:/bin:/usr/bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module; done
echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6
ip addr add 192.0.2.2/24 dev eth0; ip link set eth0 up
rdma link add rxe0 type rxe netdev eth0
stty -echo
echo booted $(uname -r)
PS1= sh
"""


def qemu(apt: Apt) -> Iterable[str]:
    """With the libraries that this machine lacks."""
    plan = apt("apt-get", "--simulate", "install", "--no-install-recommends", "qemu-system-x86")
    always = ("qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios")
    return [*always, *re.findall(r"^Inst (lib\S+)", plan, re.MULTILINE)]


def kernel(apt: Apt) -> Iterable[str]:
    return re.findall(
        r"Depends: (linux-image-\S+)", apt("apt-cache", "depends", "linux-image-amd64")
    )


def programs(apt: Apt) -> Iterable[str]:
    needed = apt("apt-cache", "depends", "--recurse", "--important", *_PROGRAMS)
    return ["busybox-static", *_PROGRAMS, *re.findall(r"^lib\S+", needed, re.MULTILINE)]


def in_load_order(names: Iterable[str], paths: dict[str, Path]) -> Iterator[Path]:
    for name in names:
        if path := paths.get(name.replace("-", "_")):  # or else it is built in
            needed = re.search(rb"\0depends=([^\0]*)", path.read_bytes())
            yield from in_load_order(needed[1].decode().split(",") if needed else [], paths)
            yield path


def build() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, packages in (("qemu", qemu), ("kernel", kernel), ("root", programs)):
        unpack(FOLDER / name, packages)
    root, image = FOLDER / "root", FOLDER / "kernel"
    shutil.rmtree(root / "usr/share")
    (root / "modules").mkdir()
    paths = {path.stem.replace("-", "_"): path for path in image.rglob("*.ko")}
    for number, path in enumerate(dict.fromkeys(in_load_order(_MODULES, paths))):
        shutil.copy(path, root / "modules" / f"{number:02}-{path.name}")
    (root / "init").write_text(_INIT)
    (root / "init").chmod(0o755)
    next(image.rglob("vmlinuz-*")).rename(FOLDER / "vmlinuz")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    command = [str(root / "bin/busybox"), "cpio", "-o", "-H", "newc"]
    archive = subprocess.run(
        command, cwd=root, input=names.encode(), capture_output=True, check=True
    )
    for folder in (root, image):
        shutil.rmtree(folder)
    (FOLDER / "initramfs").write_bytes(archive.stdout)


if __name__ == "__main__":
    if not (FOLDER / "initramfs").exists():
        if not shutil.which("apt-get"):
            sys.exit(
                "`make interop` takes its kernel and QEMU from Debian, and there is no apt-get."
            )
        print("Unpacking QEMU and Debian's kernel in .tools/linux", flush=True)
        try:
            build()
        except FabricError as error:
            sys.exit(str(error))
