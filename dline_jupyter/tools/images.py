"""Pictures in a form that every provider accepts."""

import base64
import io
from typing import cast

from dline_jupyter.messages import Image
from dline_jupyter.tools.base import ToolError

MAX_SIDE_PIXELS = 1_568
MAX_SENT_BYTES = 3_000_000
MAX_FILE_BYTES = 50_000_000
MAX_PIXELS = 80_000_000
JPEG_QUALITY = 85
MAX_PER_CALL = 8
TOO_MANY = f"One call returns at most {MAX_PER_CALL} images."
FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")


def load(data: bytes) -> Image:
    """Measure a picture, and scale it down if need be. Raises ToolError if it is not one."""
    import PIL.Image
    import PIL.ImageOps

    try:
        with PIL.Image.open(io.BytesIO(data), formats=FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise ToolError(f"The image has over {MAX_PIXELS:,} pixels. Make a smaller copy of it.")
            # Decoded in full, since a provider would refuse every later request that held a damaged one.
            picture.load()
            kind = picture.format
            scaled = PIL.ImageOps.exif_transpose(picture)
        if kind not in ("PNG", "JPEG") or max(scaled.size) > MAX_SIDE_PIXELS or len(data) > MAX_SENT_BYTES:
            if scaled.mode.startswith(("I", "F")):  # deeper than 8 bits, which converting would clip
                scaled = scaled.convert("F")
                low, high = cast("tuple[float, float]", scaled.getextrema())
                scaled = scaled.point(lambda value: (value - low) * (255 / (high - low or 1)))
            scaled = scaled.convert("RGBA")
            scaled.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
            if kind != "JPEG":
                scaled.save(buffer := io.BytesIO(), kind := "PNG")
            if kind == "JPEG" or buffer.tell() > MAX_SENT_BYTES:
                scaled.convert("RGB").save(buffer := io.BytesIO(), kind := "JPEG", quality=JPEG_QUALITY)
            data = buffer.getvalue()
    except PIL.UnidentifiedImageError:
        raise ToolError(f"This is not an image in any of these formats: {', '.join(FORMATS)}.") from None
    except (OSError, SyntaxError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise ToolError(f"The image can't be decoded: {error}.") from None
    return Image(base64.b64encode(data).decode(), f"image/{kind}".lower(), *scaled.size)
