"""`make fuzz`: atheris against each reader, and the rules and reports behind it."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Each reader, and the formats from which its fuzzing starts.
READERS = {
    "pcap": ["pcap", "pcap of link type 247", "pcap, gzipped", "RoCE"],
    "pcapng": ["pcapng", "pcapng of link type 147"],
    "erf": ["ERF"],
    "raw": ["raw", "raw, in little-endian words", "conversation"],
    "dumps": ["xxd -e", "hexdump -C", "od", "od -tx1z", "tshark -x"],
    "literals": ["C array", "C array of words", "C string", "Base64"],
    "memories": ["$writememh, 32 bits", "vectors"],
    "hex": ["mail", "xxd -p", "smpdump", "bare MADs", "OpenSM's log", "SRP"],
    "logs": [f"layout {seed}" for seed in range(12)],
    "posts": ["eml-qp-html.good.txt", "eml-b64.good.txt", "timeouts.log", "sa-mad-dump.log"],
    "tables": ["ILA", "ILA, SIGNED", "SignalTap, bits only", "ILA of symbols"],
    "waves": ["VCD", "FST"],
}
_LONGEST = 20  # seconds for one input, beyond which it counts as a hang


def samples_for(reader):
    from ibgold import Endpoint, Host
    from support import formats
    from support.layouts import case
    from support.specimens import DATA, FPGA_REPLY, ROCE_CNP, data_packet

    others = {
        "RoCE": lambda _: formats.by_text2pcap("-F pcap")([ROCE_CNP]),
        "conversation": lambda _: b"".join(Host().bring_up(Endpoint())),
        "vectors": lambda _: (DATA / "format-1.memh").read_bytes(),
        "smpdump": lambda _: (DATA / "smpdump.txt").read_bytes(),
        "bare MADs": lambda _: FPGA_REPLY.payload.hex(),
        "OpenSM's log": lambda _: (DATA / "opensm-log.txt").read_bytes(),
        "SRP": lambda _: (DATA / "srp-cmd.txt").read_bytes(),
        "ILA of symbols": formats.ila_of_symbols,
    }
    others |= {f"layout {seed}": lambda _, seed=seed: case(seed).text for seed in range(12)}
    for path in (*(DATA / "text").iterdir(), *(DATA / "logs").iterdir()):
        others[path.name] = lambda _, path=path: path.read_bytes()
    packets = [data_packet(), formats.UPDATE, data_packet(b"second") + b"\x90\xaa"]
    packets += [FPGA_REPLY] * (reader not in ("tables", "waves"))
    samples = [(formats.FORMATS | others)[name](packets) for name in READERS[reader]]
    return [each.encode() if isinstance(each, str) else bytes(each) for each in samples]


def survives(content, folder):
    """Whether `check` and `decode` each give a report, or else one line and status 2."""
    from ibgold.cli.main import main

    (path := folder / "input").write_bytes(content)
    saves = ["-o", str(folder / "out.pcap"), "--force"]
    runs = [["check", *saves], ["check", "--json"], ["decode", "--json"], ["decode", "--as", "srp"]]
    command, out, err = runs[len(content) % len(runs)], io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([*command, str(path)])
    if status == 2:  # a report may come before the line
        return len(err.getvalue().splitlines()) == 1
    report = json.loads(out.getvalue()) if "--json" in command else out.getvalue()
    return status in (0, 1) and bool(report) and not err.getvalue()


def _fuzz(arguments):
    import atheris

    with atheris.instrument_imports(include=["ibgold"]):
        import ibgold.capture.pcap.pcapng
        import ibgold.capture.raw.split
        import ibgold.capture.samples.ila
        import ibgold.capture.samples.reader
        import ibgold.capture.samples.signaltap
        import ibgold.capture.samples.waveform
        import ibgold.capture.text.mail
        import ibgold.capture.text.reader
        import ibgold.cli.commands.check
        import ibgold.cli.commands.decode  # noqa: F401

    with tempfile.TemporaryDirectory() as folder:

        def one(content):
            assert survives(content, Path(folder))

        atheris.Setup([sys.argv[0], *arguments], one)
        atheris.Fuzz()


def _run(reader, seconds):
    (corpus := Path("build/fuzz", reader)).mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(samples_for(reader)):
        (corpus / f"sample-{number}").write_bytes(sample)
    options = [f"-max_total_time={seconds}", f"-timeout={_LONGEST}", f"-artifact_prefix={corpus}-"]
    command = [sys.executable, "-m", "support.fuzz", "--child", corpus, *options]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    lines = [line for line in (done.stdout + done.stderr).splitlines() if not line.startswith("#")]
    print(f"{reader}: " + "\n".join(lines[-40 if done.returncode else -1 :]), flush=True)
    return done.returncode


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        _fuzz(sys.argv[2:])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(max(pool.map(lambda reader: _run(reader, sys.argv[1]), sys.argv[2:] or READERS)))
