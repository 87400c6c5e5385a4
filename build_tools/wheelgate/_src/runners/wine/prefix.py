"""wine's stand-in for a Windows machine. One is kept in the cache, and each environment borrows it.

A prefix has its own wineserver, so stopping an environment's programs stops no others.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.process import find_program, run
from wheelgate._src.base.progress import progress
from wheelgate._src.runners.wine.forwarder import forwarding_dll

# Installers of .NET and Gecko, WMI (which aborts CPython 3.12), services, menus and the debugger.
_LEFT_OUT = (
    *("mscoree", "mshtml", "wbemprox", "services.exe", "winedevice.exe", "plugplay.exe"),
    *("svchost.exe", "winemenubuilder.exe", "winedbg.exe"),
)
_BOOT_SECONDS = 600


def wine_variables(prefix: Path) -> dict[str, str | None]:
    return {
        "WINEPREFIX": str(prefix),
        "WINEARCH": "win64",
        "WINEDEBUG": "-all,err+module",  # names a missing DLL, which Windows does not
        # Microsoft's C runtime comes with the interpreter. wine's lacks functions that NumPy calls.
        "WINEDLLOVERRIDES": f"{','.join(_LEFT_OUT)}=;ucrtbase=n,b",
        "TMPDIR": str(prefix),  # for the server's socket
        "LC_ALL": "C.UTF-8",  # it reads file names in the locale's encoding
        **dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "WINEPATH")),
        # It was chosen for Linux's NumPy. Under Haswell on Zen 5, the one for Windows crashes.
        "OPENBLAS_CORETYPE": None,
    }


def provide_prefix() -> Path:
    version = run(["wine", "--version"], env={"WINEDEBUG": "-all"}, split_stderr=True).output
    kept = cache_folder() / "wine" / re.sub(r"[^\w.]+", "-", version).strip("-")
    with locked(kept):
        if not kept.is_dir():
            progress(f"setting up wine in {kept}")
            with filling(kept) as folder:
                _boot(folder)
    return kept


def borrow_prefix(prefix: Path) -> None:
    """Make one with its own registry and user folders, and the cached one's 700 MB of Windows."""
    kept = provide_prefix()
    shutil.copytree(kept, prefix, symlinks=True, ignore=shutil.ignore_patterns("windows"))
    (prefix / "drive_c" / "windows").symlink_to(kept / "drive_c" / "windows")


def stop_wine(prefix: Path) -> None:
    """End the server and all its programs. An interrupt, which stops `run`'s, spares this one."""
    quiet = subprocess.DEVNULL
    variables = {name: value for name, value in wine_variables(prefix).items() if value}
    command = [str(find_program("wineserver")), "-k"]
    subprocess.call(command, env=variables, stdout=quiet, stderr=quiet, start_new_session=True)


def _boot(prefix: Path) -> None:
    # With the user's own home, it would link Documents and the like to the real ones.
    with tempfile.TemporaryDirectory(prefix="wheelgate-") as home:
        variables = {**wine_variables(prefix), "HOME": home, "XDG_CONFIG_HOME": home}
        variables["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe="
        windows_10 = ["reg", "add", r"HKCU\Software\Wine", "/v", "Version", "/d", "win10", "/f"]
        try:
            for command in (["wineboot", "--init"], windows_10):
                run(["wine", *command], env=variables, timeout=_BOOT_SECONDS)
        finally:
            stop_wine(prefix)
    (prefix / ".update-timestamp").write_text("disable\n", encoding="ascii")
    (prefix / "wineserver").unlink(missing_ok=True)  # Debian's names the server's folder
    for folder in prefix.glob("wine-*"):
        shutil.rmtree(folder)
    # Rust's standard library needs it for random numbers, and wine 8 lacks it.
    if not (library := prefix / "drive_c/windows/system32/bcryptprimitives.dll").exists():
        library.write_bytes(
            forwarding_dll(library.name, "ProcessPrng", "advapi32.SystemFunction036")
        )
