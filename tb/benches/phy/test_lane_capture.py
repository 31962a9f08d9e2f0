"""A fault in the last stage before the transceiver, found again in what a lab would export."""

import json
from pathlib import Path

import pytest

from ibgold.capture.samples.waveform import open_waves
from paths import LAST_STAGE
from variants import with_lanes

DEPTH = 1024  # an ILA's usual
PROBES = ("rx_data", "rx_k", "tx_data", "tx_k")


def ila_export(waves, trigger):
    """One window around the time `trigger`, as Vivado would save it."""
    with waves.open("rb") as file, open_waves(file, "waves") as signals:
        clock, *paths = (f"ibgold_harness/dut/{name}" for name in ("clk", *PROBES))
        samples = list(signals.samples(paths, clock)[1])
    at = next(n for n, sample in enumerate(samples) if sample.time >= trigger)
    titles = [
        f"top/{name}[{signals.widths[path] - 1}:0]"
        for name, path in zip(PROBES, paths, strict=True)
    ]
    lines = [["Sample in Buffer,Sample in Window,TRIGGER", *titles]]
    lines.append(["Radix - UNSIGNED,UNSIGNED,UNSIGNED", *["HEX"] * len(PROBES)])
    for n, sample in enumerate(samples[at - DEPTH // 2 : at + DEPTH // 2]):
        lines.append([f"{n},{n},{n == DEPTH // 2:d}", *(f"{int(v, 2):x}" for v in sample.values)])
    return "".join(",".join(line) + "\n" for line in lines)


@pytest.mark.parametrize("lanes", [4, pytest.param(1, marks=pytest.mark.phy)])
def test_a_second_vcrc_is_named_from_the_waves_and_from_an_ila_export(ibgold, lanes):
    config = with_lanes(LAST_STAGE, lanes, Path())
    assert ibgold("verify", config, "--test=get_node_info", "--waves")[0] == 1
    [waves] = Path("ibgold-results/job-1").glob("waves.*")

    def violation(capture):
        status, text = ibgold("check", capture, "--map", config, "--json")
        [found] = [each for each in json.loads(text)["findings"] if each["severity"] != "note"]
        assert (status, found["rule"]) == (1, "frame.double-vcrc")
        return found

    in_waves = violation(waves)
    Path("iladata.csv").write_text(ila_export(waves, in_waves["time"]))
    in_export = violation("iladata.csv")
    assert (in_export["sample"], in_export["actual"]) == (DEPTH // 2, in_waves["actual"])
