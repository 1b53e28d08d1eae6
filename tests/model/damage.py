"""Ways to alter a model file while keeping its zip structure sound."""

import io
import json
import zipfile

import numpy as np

from mlpcore.network import modelfile


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_member(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def header_of(members):
    return json.loads(np.load(io.BytesIO(members["description.npy"])).tobytes())


def with_header(members, header):
    return members | {"description.npy": as_member(np.frombuffer(json.dumps(header).encode(), np.uint8))}


def rezip(path, members, *, reseal=False, compression=zipfile.ZIP_STORED):
    """Write valid CRCs. To `reseal` is to mend the file's own checksum too, as a faulty writer would."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            if not (reseal and name == "checksum.npy"):
                archive.writestr(name, content)
        if reseal:
            archive.writestr("checksum.npy", as_member(np.array([modelfile._checksum(archive)], "<u4")))
