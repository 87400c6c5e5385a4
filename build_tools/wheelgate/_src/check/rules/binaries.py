"""Rules that hold binaries against the wheel's tags."""

from wheelgate._src.base.report import Rule, Severity

DAMAGED = Rule(
    "binary-damaged",
    Severity.ERROR,
    "An extension or a library is cut short, or is no binary at all.",
    "Build it again, and look at each step that changes it afterwards.",
)
ARCHITECTURE = Rule(
    "architecture",
    Severity.ERROR,
    "A binary is for another system or architecture than the tag. A warning for one that no "
    "extension loads, beside one that fits.",
    "Build with the target's compiler in a clean folder, or correct the tag.",
)
PURE_TAG = Rule(
    "binary-in-pure-wheel",
    Severity.ERROR,
    "A wheel for any platform holds an extension, or a library for one platform only.",
    "Have the build backend tag the wheel for its platform.",
)
LIBC = Rule(
    "libc",
    Severity.ERROR,
    "A binary is built for the other C library, or needs a newer glibc, musl or libstdc++ than "
    "the tag promises.",
    "Build in the image for this tag, or let `auditwheel repair` choose the tag.",
)
LIBRARY = Rule(
    "library-missing",
    Severity.ERROR,
    "A binary needs a library that is neither bundled where the loader looks nor part of the "
    "platform. A warning where a dependency or the package's own code may supply it.",
    "Bundle it with auditwheel, delocate or delvewheel, or link it statically.",
)
RPATH = Rule(
    "rpath",
    Severity.WARNING,
    "A binary looks for libraries in a folder of the build machine. An error if that is the "
    "current folder or one that anyone can write to.",
    "Keep only entries that start with $ORIGIN or @loader_path.",
)
EXECUTABLE_STACK = Rule(
    "executable-stack",
    Severity.ERROR,
    "A library asks for an executable stack, which glibc 2.41 and SELinux refuse.",
    "Link with -Wl,-z,noexecstack.",
)
DEPLOYMENT_TARGET = Rule(
    "deployment-target",
    Severity.ERROR,
    "A binary needs a newer macOS or iOS than the tag promises.",
    "Set MACOSX_DEPLOYMENT_TARGET for all that you compile, or raise the tag.",
)
SIGNATURE = Rule(
    "code-signature",
    Severity.ERROR,
    "An arm64 Mach-O file has no signature, so macOS does not load it.",
    "Run `codesign --force --sign -` after changing a binary, as delocate does.",
)
SUFFIX = Rule(
    "extension-suffix",
    Severity.ERROR,
    "The tag's Python does not import an extension under this name. A warning beside one that it "
    "does import.",
    "Build in a clean folder with the target's Python; a cross build must be told the suffix.",
)
INIT_FUNCTION = Rule(
    "init-function",
    Severity.ERROR,
    "An extension does not export the init function of its own name.",
    "Give the module one name in the source and the build, and export PyInit_<name>.",
)
PYTHON_LINK = Rule(
    "python-link",
    Severity.ERROR,
    "A binary is linked to libpython, or on Windows to the DLL of another Python than the tag's.",
    "Do not link libpython on Linux and macOS. On Windows, link the tag's DLL: python3.dll for "
    "abi3.",
)
ABI3 = Rule(
    "abi3",
    Severity.ERROR,
    "An abi3 wheel uses a symbol outside the stable ABI of the Python in its tag.",
    "Compile with Py_LIMITED_API set to that Python, or raise or drop the abi3 tag.",
)
