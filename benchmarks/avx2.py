"""Run a benchmark as on a CPU with AVX2 alone: `python benchmarks/avx2.py SCRIPT [ARGUMENT...]`

ONNX Runtime has no setting for that, so the newer instructions are hidden from every library, in
the script's process and in all that it starts. It needs Linux on x86-64, and a C compiler.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "avx2.so"), Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        held = os.environ | {"LD_PRELOAD": str(library)}
        sys.exit(subprocess.run([sys.executable, *sys.argv[1:]], env=held, check=False).returncode)
