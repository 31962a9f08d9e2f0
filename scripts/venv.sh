#!/bin/sh
# Makes .venv, with the pinned packages and this checkout in it. PYTHON picks the interpreter.
set -eu

if [ ! -x .venv/bin/pip ]; then
    found=
    for python in ${PYTHON:-python3 python3.11 python3.12 python3.13 python3.14}; do
        # cocotb 2.1 sets the upper limit.
        if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null; then
            found=$python
            break
        fi
    done
    if [ -z "$found" ]; then
        echo "Python 3.11 to 3.14 is needed: sudo apt install python3 python3-venv python3-dev" >&2
        exit 1
    fi
    if ! "$found" -m venv .venv >/dev/null; then
        echo "Python's venv module is needed: sudo apt install python3-venv" >&2
        exit 1
    fi
fi

echo "Installing Python packages in .venv"
if ! log=$(.venv/bin/python -m pip install -q -r requirements.txt -e . 2>&1); then
    echo "$log" >&2
    exit 1
fi
