"""DVC's entry point: `python src/stage.py NAME [ARGUMENT...]` runs one stage.

It is a script, so that an experiment in a temporary copy of the project runs that copy's code.
"""

import sys

try:
    from rennet.stages import run_stage
except ModuleNotFoundError as missing:
    print(
        f"error: {sys.executable} has no module {missing.name}, and DVC runs stages with it.\n"
        "       Activate the environment that Rennet is installed in, then run DVC again.",
        file=sys.stderr,
    )
    sys.exit(2)

if __name__ == "__main__":
    run_stage(*sys.argv[1:])
