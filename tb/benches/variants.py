"""The reference endpoint with other parameters, and the ibgold.toml that then describes it."""

import dataclasses
import json

from ibgold.config.file import load_config
from paths import REFERENCE

# The RTL derives its timers from CLOCK_HZ. At this rate 4.096 us is 16 clocks, not 512.
SLOW_MHZ = 3.90625
FAST_TIMERS = {"mhz": SLOW_MHZ, "management": 1000, "training": 10}
# The benches that suit any width and any capacities.
FUNCTIONAL = ["endpoint/directed.py", "endpoint/data_path.py", "endpoint/management.py"]


def write_variant(directory, *, width=64, mhz=125, management=1, training=1, **device):
    reference = load_config(REFERENCE)
    parameters = {"NUM_VLS" if key == "data_vls" else key.upper(): device[key] for key in device}
    dut = dataclasses.asdict(reference.dut) | {
        "sources": [str(source) for source in reference.sources()],
        "clock": {"mhz": mhz},
        "time_scale": {"management": management, "training": training},
        "parameters": parameters
        | {"DATA_W": width, "CLOCK_HZ": round(mhz * 1e6)}
        | {"MANAGEMENT_SCALE": management, "TRAINING_SCALE": training},
    }
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "ibgold.toml"
    path.write_text(f"device = {toml(device)}\ndut = {toml(dut)}\n")
    return path


def with_lanes(config, lanes, directory, **keys):
    """A copy of the ibgold.toml of a symbol-level top, for so many lanes. `keys` go in [dut]."""
    loaded = load_config(config)
    dut = dataclasses.asdict(loaded.dut) | {"sources": [str(each) for each in loaded.sources()]}
    dut["parameters"]["LANES"] = dut["rx"]["lanes"] = dut["tx"]["lanes"] = lanes
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "ibgold.toml"
    path.write_text(f"device = {toml(loaded.stated)}\ndut = {toml(dut | keys)}\n")
    return path


def toml(value):
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    if not isinstance(value, dict):
        return json.dumps(value)
    pairs = (f"{key} = {toml(each)}" for key, each in value.items() if each is not None)
    return "{ " + ", ".join(pairs) + " }"
