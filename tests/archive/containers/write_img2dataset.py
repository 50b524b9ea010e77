"""Write the `img2dataset` folder beside this file, with the real img2dataset (last with 1.47.0).

img2dataset needs older pandas, OpenCV and webdataset than Rennet's tests do, so it gets an
environment of its own, and its output is committed:

    python -m venv /tmp/i2d && /tmp/i2d/bin/pip install img2dataset
    PYTHONPATH=tests python tests/archive/containers/write_img2dataset.py /tmp/i2d/bin/img2dataset

It downloads generated pictures from a server on loopback. Each URL holds the picture's true class.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from helpers import encode, picture, write_files

if __name__ == "__main__":
    files = {
        f"{name}/{number}.jpg": encode(picture(10 * kind + number, size=(24, 16)))
        for number in range(5)
        for kind, name in enumerate(["brie", "feta"])
    }
    with tempfile.TemporaryDirectory() as scratch:
        served = write_files(Path(scratch) / "served", files)
        handler = partial(SimpleHTTPRequestHandler, directory=served)
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rows = [
            f"http://127.0.0.1:{server.server_port}/{path},{path.partition('/')[0]}\n"
            for path in [*files, "feta/gone.jpg"]
        ]
        (urls := Path(scratch) / "urls.csv").write_text("url,query\n" + "".join(rows))
        for layout in ("files", "webdataset", "parquet"):
            out = Path(__file__).parent / "img2dataset" / layout
            shutil.rmtree(out, ignore_errors=True)
            options = {
                "url_list": urls,
                "input_format": "csv",
                "caption_col": "query",
                "output_format": layout,
                "output_folder": out,
                "number_sample_per_shard": 6,
                "resize_mode": "no",
                "thread_count": 1,
            }
            subprocess.run(
                [sys.argv[1], *(f"--{name}={value}" for name, value in options.items())],
                env={"PATH": os.environ["PATH"], "NO_ALBUMENTATIONS_UPDATE": "1"},
                check=True,
            )
        server.shutdown()
