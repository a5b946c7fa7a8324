"""Hypothesis strategies for request bodies: sound ones, damaged ones and lying ones."""

import io
import struct
import zlib

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from tests.support.kit import as_npy, pictures

_MODES = {"PNG": ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"], "JPEG": ["L", "RGB", "CMYK"]}
_SIDES = st.sampled_from([0, 1, 3, 16, -1, 2**31, 2**63, 10**30, True, 1.5, "3", None])
_DESCRIPTIONS = st.sampled_from(
    ["|u1", "<f4", ">f4", "O", "V0", "S0", "<U1", "<M8", "3u1", ("|u1", 3), [], [("a", "O")], 5]
)


@st.composite
def damaged(draw, sound):
    """Bytes overwritten, put in or taken out, in up to three places, or in none."""
    content = bytearray(draw(sound))
    for _ in range(draw(st.integers(0, 3))):
        at, new = draw(st.integers(0, len(content))), draw(st.binary(max_size=4))
        content[at : at + draw(st.sampled_from([len(new), len(new), 0, 10**6]))] = new
    return bytes(content)


@st.composite
def sound_arrays(draw):
    dtype = draw(st.sampled_from(["u1", "u1", "<f4", ">f4"]) | arrays.scalar_dtypes())
    side = st.integers(1, 5)
    shape = st.tuples(side, side, side, st.sampled_from([3, 1])) | arrays.array_shapes(min_dims=0)
    array = draw(arrays.arrays(dtype, shape))
    return as_npy(np.asfortranarray(array) if draw(st.booleans()) else array)


@st.composite
def lying_arrays(draw):
    fields = {
        "descr": draw(_DESCRIPTIONS),
        "fortran_order": draw(st.sampled_from([False, True, 1])),
        "shape": draw(st.tuples(*[_SIDES] * 4) | st.lists(_SIDES, max_size=70).map(tuple)),
    }
    text = f"{fields}\n".encode()
    data = bytes(draw(st.sampled_from([0, 1, 3, 9, 12, 768])))
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text + data


@st.composite
def sound_files(draw, kind):
    size = draw(st.tuples(st.integers(1, 20), st.integers(1, 20)))
    picture = Image.fromarray(pictures(1, size)[0]).convert(draw(st.sampled_from(_MODES[kind])))
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = draw(st.integers(0, 9))
    picture.save(file, kind, exif=draw(damaged(st.just(exif.tobytes()))))
    return file.getvalue()


@st.composite
def lying_pngs(draw):
    """Checksums are right, so the lie gets past the decoder's first check."""

    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    side, small = st.sampled_from([0, 1, 4, 70_000, 2**31]), st.sampled_from([8, 0, 1, 2, 3, 6, 16])
    header = struct.pack(">IIBBBBB", *draw(st.tuples(side, side, small, small)), 0, 0, 0)
    names = st.sampled_from([b"PLTE", b"tRNS", b"eXIf", b"acTL", b"fcTL", b"iCCP", b"zTXt"])
    extras = draw(st.lists(st.tuples(names, st.binary(max_size=30)), max_size=2))
    chunks = [(b"IHDR", header), *extras, (b"IDAT", zlib.compress(bytes(300_000))), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


BODIES = {
    "application/x-npy": damaged(sound_arrays()) | lying_arrays(),
    "image/png": damaged(sound_files("PNG")) | lying_pngs(),
    "image/jpeg": damaged(sound_files("JPEG")),
}
