import io
import itertools
import struct
import warnings
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from kerasssl.data import images
from kerasssl.data.images import UnreadableImage, as_size, decode, default_size, read_image
from kerasssl.errors import InputError

ROW, COLUMN = np.mgrid[:48, :64]
CLEAN = np.stack([ROW * 5, COLUMN * 4, 255 - 2 * ROW - COLUMN], axis=-1).astype("uint8")
GREY = CLEAN[..., 1]


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def difference(a, b):
    assert a.shape == b.shape and a.dtype == np.uint8
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("format", "mode", "tolerance"),
    [
        ("PNG", "RGB", 0),
        ("PNG", "RGBA", 0),
        ("TIFF", "CMYK", 0),
        ("BMP", "RGB", 0),
        ("JPEG", "CMYK", 2),
        ("JPEG", "RGB", 2),
        ("WEBP", "RGB", 2),
        ("AVIF", "RGB", 2),
        ("HEIF", "RGB", 2),
        ("GIF", "RGB", 5),
    ],
)
def test_every_format_gives_the_clean_picture_whatever_its_extension(tmp_path, format, mode, tolerance):
    path, options = tmp_path / "größe.DAT", {"quality": 95} if tolerance else {}
    path.write_bytes(saved(Image.fromarray(CLEAN).convert(mode), format, **options))
    assert images.is_image(path)
    assert difference(read_image(path), CLEAN) <= tolerance


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied_before_resizing(format, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(Image.fromarray(np.rot90(CLEAN, turns)), format, exif=exif)
    expected = np.array(Image.fromarray(CLEAN).resize((30, 20), Image.Resampling.BICUBIC))
    assert difference(decode(content, "x", (20, 30)), expected) < 3


@pytest.mark.parametrize(
    ("white", "dtype", "format"),
    [(255, "uint8", "PNG"), (65535, "uint16", "PNG"), (4095, "uint16", "TIFF"), (1, "float32", "TIFF")],
)
def test_deep_grey_is_scaled_and_not_clipped(white, dtype, format):
    content = saved(Image.fromarray((GREY / 255 * white).astype(dtype)), format)
    assert difference(decode(content, "x", None), np.stack([GREY] * 3, axis=-1)) < 0.5


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "HEIF", "AVIF"])
def test_a_progressive_or_tagged_photo_is_the_same_photo(format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    plain, other = (
        saved(Image.fromarray(CLEAN), format, **o) for o in ({}, {"progressive": True, "icc_profile": srgb})
    )
    assert difference(decode(other, "x", (20, 30)), decode(plain, "x", (20, 30))) == 0


@pytest.mark.parametrize("format", ["HEIF", "AVIF"])
def test_a_phones_portrait_photo_is_turned_once(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = saved(Image.fromarray(np.rot90(CLEAN)), format, exif=exif.tobytes(), quality=95)
    assert difference(decode(content, "x", None), CLEAN) < 3


@given(st.integers(6, 60), st.integers(0, 255))
def test_damaged_exif_spoils_no_picture(place, byte):
    exif = Image.Exif()
    exif.update({0x0112: 3, 0x010F: "A camera maker", 0x011A: 72.0})
    damaged = bytearray(exif.tobytes())
    damaged[place] = byte
    with warnings.catch_warnings(action="ignore"):
        assert decode(saved(Image.fromarray(CLEAN), "PNG", exif=bytes(damaged)), "x", (8, 8)).shape == (8, 8, 3)


def test_an_rgb_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")  # red for blue
    content = saved(Image.fromarray(CLEAN[..., ::-1]), "PNG", icc_profile=swapped)
    assert difference(decode(content, "x", None), CLEAN) < 0.5
    assert difference(decode(content, "x", (8, 8)), images.resize(Image.fromarray(CLEAN), (8, 8))) < 0.5


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "JPEG"), ("1", "TIFF"), ("P", "PNG"), ("LA", "PNG"), ("L", "PPM"), ("RGB", "JPEG2000")]
)
def test_fewer_channels_give_the_pixels_of_their_rgb_form(mode, format):
    content = saved(Image.fromarray(CLEAN).convert(mode), format)
    expected = images.resize(Image.open(io.BytesIO(content)).convert("RGB"), (20, 30))
    assert difference(decode(content, "x", (20, 30)), expected) == 0


def test_transparent_pixels_are_white_whatever_colour_they_hide():
    pixels = np.dstack([CLEAN, np.where(ROW < 24, 0, 255).astype("uint8")])
    result = decode(saved(Image.fromarray(pixels), "PNG"), "x", None)
    assert (result[:24] == 255).all() and (result[24:] == CLEAN[24:]).all()


def test_a_profile_that_does_not_fit_is_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    content = saved(Image.fromarray(CLEAN).convert("CMYK"), "TIFF", icc_profile=profile)
    assert difference(decode(content, "x", None), CLEAN) == 0


@pytest.mark.parametrize(("size", "orientation"), [((1600, 1200), 1), ((1603, 1201), 1), ((1601, 1202), 6)])
def test_reduced_decoding_of_a_large_jpeg_changes_almost_nothing(size, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    texture = np.random.default_rng(0).integers(0, 256, (60, 80, 3), dtype="uint8")
    content = saved(Image.fromarray(texture).resize(size), "JPEG", exif=exif)
    whole = images.resize(Image.fromarray(decode(content, "x", None)), (32, 32))
    assert difference(decode(content, "x", (32, 32)), whole) < 0.5


@given(st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP"]), st.floats(0, 1), st.binary(max_size=8))
def test_damage_gives_a_picture_or_names_the_file(format, place, junk):
    content = saved(Image.fromarray(CLEAN), format)
    try:
        assert decode(content[: int(place * len(content))] + junk, "a.img", (8, 8)).shape == (8, 8, 3)
    except UnreadableImage as error:
        assert str(error).startswith("a.img: ") and "\n" not in str(error)


def test_half_a_photo_is_not_a_photo():
    content = saved(Image.fromarray(CLEAN), "JPEG", quality=100)
    with pytest.raises(UnreadableImage, match="truncated"):
        decode(content[: len(content) // 2], "x", None)


def test_limits_are_refused_by_name(tmp_path, monkeypatch):
    Image.new("1", (20_000, 10_000)).save(tmp_path / "huge.png")
    with pytest.raises(UnreadableImage, match="150 megapixels"):
        read_image(tmp_path / "huge.png")
    monkeypatch.setattr(images, "MAX_BYTES", 10)
    with pytest.raises(UnreadableImage, match="larger than the limit"):
        read_image(tmp_path / "huge.png")


@pytest.mark.parametrize("size", [0, -3, 5000, 2.5, (1, 2, 3)])
def test_impossible_sizes_are_refused(size):
    with pytest.raises(InputError, match="image size"):
        as_size(size)


@pytest.mark.parametrize(("shape", "expected"), [((28, 28), (28, 28)), ((300, 400), (48, 64)), ((20, 900), (8, 64))])
def test_default_size_keeps_small_images_and_the_shape_of_large_ones(tmp_path, shape, expected):
    Image.new("L", shape[::-1]).save(tmp_path / "a.png")
    assert default_size([str(tmp_path / "a.png")]) == expected


def png_of_16_bits(values, **more):
    """Pillow cannot write one in colour."""
    height, width, channels = values.shape
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 16, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0),
        **{name.encode(): content for name, content in more.items()},
        b"IDAT": zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)),
        b"IEND": b"",
    }
    packed = (struct.pack(">I", len(v)) + k + v + struct.pack(">I", zlib.crc32(k + v)) for k, v in chunks.items())
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


@pytest.mark.filterwarnings("ignore:Some 16-bit")
@pytest.mark.parametrize("white", [255, 4095, 65535])
@pytest.mark.parametrize("alpha", [False, True])
def test_deep_colour_is_scaled(white, alpha, tmp_path):
    clean = np.random.default_rng(0).integers(0, 256, (9, 7, 3))
    values = np.rint(clean * (white / 255))
    (tmp_path / "deep.png").write_bytes(png_of_16_bits(np.dstack([values, np.full((9, 7, int(alpha)), 65535)])))
    np.testing.assert_allclose(read_image(tmp_path / "deep.png"), clean, atol=1)


DARK = GREY[..., None] // 20  # at most 12 of 255
NOISY = DARK.astype(int) * 257 + np.random.default_rng(0).integers(0, 100, DARK.shape)


def tiff(values, **options):
    return saved(Image.fromarray(values[..., 0]), "TIFF", **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        *(png_of_16_bits(np.tile(DARK, channels) * np.uint16(step)) for channels in (1, 3) for step in (257, 256, 16)),
        png_of_16_bits(np.rint(DARK * (4095 / 255))),
        png_of_16_bits(NOISY, sBIT=b"\x10"),
        png_of_16_bits(np.tile(NOISY, 3), sBIT=b"\x0e\x0e\x0e"),
        tiff(np.uint16(NOISY), tiffinfo={281: 65535}),
        tiff(np.uint16(NOISY // 16), tiffinfo={281: 4095}),
        tiff(np.uint16(65535 - NOISY)).replace(b"\6\1\3\0\1\0\0\0\1", b"\6\1\3\0\1\0\0\0\0"),  # 0 is white
        b"P5 64 48 4095 " + (NOISY // 16).astype(">u2").tobytes(),
    ],
    ids=itertools.count(),
)
def test_a_dark_picture_stays_dark_where_its_file_tells_the_depth(content):
    assert difference(decode(content, "x", None), np.tile(DARK, 3)) < 0.1


def test_a_depth_that_must_be_guessed_is_told():
    with pytest.warns(UserWarning, match="read as 12-bit"):
        assert difference(decode(png_of_16_bits(NOISY), "x", None), np.tile(np.rint(NOISY / 4095 * 255), 3)) == 0


def test_a_highlight_above_one_does_not_blacken_a_float_picture():
    values = np.float32(GREY / 255)[..., None]
    values[0, 0] = 1.02
    assert difference(decode(tiff(values), "x", None), np.dstack([GREY] * 3)) < 3
