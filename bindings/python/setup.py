"""Builds libtagwire with Go, and then the extension that calls it. The wheel carries both."""

import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

C_BINDING = Path(__file__).resolve().parent.parent / "c"


class BuildWithLibrary(build_ext):
    def build_extension(self, extension: Extension) -> None:
        missing = [tool for tool in ("go", "make") if not shutil.which(tool)]
        if missing:
            raise SystemExit(
                f"Building tagwire needs {' and '.join(missing)}. A wheel that was built elsewhere does not."
            )
        built = Path(self.build_temp).resolve() / "libtagwire"
        subprocess.run(["make", "-C", C_BINDING, f"BUILD={built}"], check=True)
        extension.include_dirs.append(str(built / "include"))
        extension.library_dirs.append(str(built / "lib"))
        super().build_extension(extension)
        shutil.copy(built / "lib/libtagwire.so.1", Path(self.get_ext_fullpath(extension.name)).parent)


setup(
    ext_modules=[
        Extension(
            "tagwire._core",
            sources=sorted(map(str, Path("extension").glob("*.c"))),
            depends=["extension/core.h", str(C_BINDING / "tagwire.h")],
            libraries=["tagwire"],
            extra_compile_args=["-O2", "-flto", "-fno-plt", "-fvisibility=hidden"],
            # As an RPATH, and not a RUNPATH, it comes before LD_LIBRARY_PATH.
            extra_link_args=["-Wl,--disable-new-dtags,-rpath,$ORIGIN"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildWithLibrary},
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"force": True}},
)
