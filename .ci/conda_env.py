"""Install packages from conda-forge, without conda. Usage: conda_env.py FOLDER PLATFORM PACKAGE..."""

import asyncio
import sys
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract


async def create(folder: str, platform: str, *packages: str) -> None:
    """`platform` is such as "win-64", or "here"."""
    here = platform == "here"
    target = rattler.Platform.current() if here else rattler.Platform(platform)
    macos = rattler.GenericVirtualPackage(
        rattler.PackageName("__osx"), rattler.Version("11.0"), rattler.BuildString("0")
    )
    system = rattler.VirtualPackage.detect() if here else [macos]
    records = await rattler.solve(
        ["conda-forge"], packages, platforms=[target, "noarch"], virtual_packages=system
    )
    if platform.startswith("osx"):  # installing would need Apple's codesign, so these are only unpacked
        for record in records:
            await download_and_extract(rattler.Client(), record.url, Path(folder, record.name.normalized))
    else:
        await rattler.install(records, folder, platform=target, show_progress=False)


asyncio.run(create(*sys.argv[1:]))
