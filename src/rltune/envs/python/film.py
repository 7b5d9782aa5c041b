"""Frames in memory, and their encoding as GIF or MP4."""

import io
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

MAX_PIXELS = 500_000_000  # over all frames, which are held in memory at a byte a pixel
MAX_FPS = 30  # viewers slow faster GIFs down
_CAPTION, _NARROWEST = 24, 280  # pixels


class Film:
    def __init__(self, fps: float, most_pixels: int = MAX_PIXELS) -> None:
        self.frames: list[Any] = []
        self.full = False
        self._stride, self._moments = math.ceil(fps / MAX_FPS), 0
        self._fps, self._most_pixels = fps / self._stride, most_pixels

    @classmethod
    def side_by_side(cls, parts: Sequence["Film"], captions: Sequence[str]) -> "Film":
        """Each under its caption. One that ends sooner stays on its last frame."""
        from PIL import Image, ImageDraw

        film, (width, height) = cls(parts[0]._fps), parts[0].frames[0].size
        width = max(width, _NARROWEST)
        background = Image.new("RGB", (len(parts) * width, _CAPTION + height), "black")
        for place, caption in enumerate(captions):
            ImageDraw.Draw(background).text((place * width + 6, 3), caption, "white", font_size=14)
        for index in range(max(len(part.frames) for part in parts)):
            for place, part in enumerate(parts):
                if index < len(part.frames):
                    background.paste(part.frames[index], (place * width, _CAPTION))
            film.add(background)
        film.full = any(part.full for part in parts)
        return film

    def wants_next(self) -> bool:
        self._moments += 1
        return not self.full and (self._moments - 1) % self._stride == 0

    def add(self, pixels: Any) -> None:
        from PIL import Image

        image = Image.fromarray(np.asarray(pixels, np.uint8))
        self.frames.append(image.quantize(method=Image.Quantize.FASTOCTREE))
        self.full = (len(self.frames) + 1) * image.width * image.height > self._most_pixels

    def encode(self, suffix: str) -> bytes:
        file = io.BytesIO()
        (self._write_gif if suffix == ".gif" else self._write_mp4)(file)
        return file.getvalue()

    def _write_gif(self, file: io.BytesIO) -> None:
        (first, *rest), milliseconds = self.frames, round(1000 / self._fps)
        first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)

    def _write_mp4(self, file: io.BytesIO) -> None:
        """H.264 with subsampled colour, which every browser plays. That needs even sizes."""
        import av

        with av.open(file, "w", format="mp4") as container:
            rate = Fraction(self._fps).limit_denominator(1000)
            stream = container.add_stream("h264", rate, {"preset": "veryfast"})
            stream.width, stream.height = (size + size % 2 for size in self.frames[0].size)
            stream.pix_fmt = "yuv420p"
            for frame in self.frames:
                pixels = np.asarray(frame.convert("RGB"))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            container.mux(stream.encode())
