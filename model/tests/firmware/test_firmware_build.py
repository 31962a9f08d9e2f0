"""Building firmware: when it is rebuilt, the styles that it may have, and what an error says."""

import contextlib
import os
import shutil

import pytest

from ibgold.dut.backends.firmware.build import is_sanitized
from ibgold.dut.backends.firmware.process import FirmwareProcess
from ibgold.errors import InputError

HANDLE = "int handle(const char *in, char *out) { out[0] = VALUE; return 1; }\n"
GOOD = HANDLE.replace("VALUE", "1")
QUICK = ["-fno-sanitize=all"]


def first_byte(program):
    with contextlib.closing(FirmwareProcess(program, program.with_name("log"))) as firmware:
        firmware.reset()
        firmware.tick(5)
        reply = firmware.handle(bytes(range(256)))
    return reply and reply[0]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def _in_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CC", raising=False)


def test_nothing_stale_is_run_and_nothing_current_is_rebuilt(build, tmp_path):
    files = {
        "sma.c": '#include "outer.h"\nconst char *built = __TIME__;\n' + HANDLE,
        "b/outer.h": "#include <inner.h>\n#define VALUE (INNER + BOARD)\n",
        "b/inner.h": "#define INNER 1\n",
        "a/unused.h": "",
    }

    def rebuilt(changes, board=0):
        program = build(tmp_path, changes, includes=["a", "b"], defines__BOARD=board)
        for path in tmp_path.rglob("*.[ch]"):
            os.utime(path, (0, 0))
        return program

    program = rebuilt(files)
    stamp = program.stat().st_mtime_ns
    assert first_byte(program) == 1
    assert rebuilt(files | {"a/unused.h": "new"}).stat().st_mtime_ns == stamp

    (tmp_path / "b/inner.h").write_text("#define INNER 2\n")
    os.utime(tmp_path / "b/inner.h", (0, 0))  # the same size and the same time
    assert first_byte(rebuilt({})) == 2
    assert first_byte(rebuilt({"a/inner.h": "#define INNER 3\n"})) == 3  # it hides b/inner.h
    assert first_byte(rebuilt({}, board=10)) == 13
    with pytest.raises(InputError, match=r"^sma\.c:1: "):
        rebuilt({"sma.c": "broken\n" + GOOD}, board=10)
    assert first_byte(rebuilt({"sma.c": GOOD}, board=10)) == 1


def test_another_compiler_rebuilds(build, tmp_path, monkeypatch):
    for value in (1, 2):
        monkeypatch.setenv("CC", script(tmp_path / "my cc", f'exec cc -DVALUE={value} "$@"'))
        assert first_byte(build(tmp_path, {"sma.c": HANDLE})) == value


def test_sanitizers_are_used_once_they_are_installed(build, tmp_path, monkeypatch):
    refuse = f'case "$*" in *-fsanitize*) test -e {tmp_path}/installed || exit 1;; esac'
    monkeypatch.setenv("CC", script(tmp_path / "cc", f'{refuse}\nexec cc "$@"'))
    program = build(tmp_path, {"sma.c": GOOD})
    stamp = program.stat().st_mtime_ns
    assert (is_sanitized(program), first_byte(program)) == (False, 1)
    assert build(tmp_path, {}).stat().st_mtime_ns == stamp
    program = build(tmp_path, {"installed": ""})
    monkeypatch.delenv("CC")
    assert is_sanitized(program) == is_sanitized(build(tmp_path / "plain", {"sma.c": GOOD}))


def test_a_hook_may_be_in_a_library_and_a_new_library_is_linked(build, tmp_path):
    for value in (1, 2):
        (tmp_path / "lib.c").write_text(HANDLE)
        assert os.system(f"cc -c -DVALUE={value} lib.c && ar rc libsma.a lib.o") == 0
        program = build(tmp_path, {"sma.c": "int unused;"}, build_args=["-L.", "-lsma", *QUICK])
        assert first_byte(program) == value


def test_hooks_may_be_static_in_place_and_of_other_types(build, tmp_path):
    source = """
        struct smp { unsigned char version, class; };
        static unsigned char seen;
        static int init(void) { return seen = 2; }
        static void tick(unsigned short now) { seen = (unsigned char)(seen + now); }
        __attribute__((section("fast"))) static _Bool
        handle(struct smp *smp) { return (smp->version = (unsigned char)(smp->class + seen)); }
    """
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
    files = {"é's/my sma.c": source}
    keys = {"sources": ["*/*.c"], "reset": "init", "tick": "tick", "build_args": strict}
    assert first_byte(build(tmp_path, files, **keys)) == 1 + 2 + 5


def test_a_table_that_the_linker_joins_is_no_overrun(build, tmp_path):
    source = """
        #define ENTRY __attribute__((section("agents"), used, no_reorder))
        ENTRY static int start[0];
        ENTRY static int first = 9;
        int handle(const char *in, char *out) { int *at = start; return *out = at[in[0]]; }
    """
    assert first_byte(build(tmp_path, {"sma.c": source}, build_args=["-O1"])) == 9


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_cpp_and_c_build_together(build, tmp_path):
    source = """
        #include <vector>
        extern "C" int from_c(void);
        static std::vector<int> values{from_c()};
        struct Smp { char bytes[256]; };
        bool handle(const Smp &, Smp *out) noexcept { return out->bytes[0] = values.at(0); }
        int main() { for (;;); }
    """
    files = {"sma.cpp": source, "other.c": "int from_c(void) { int new = 7; return new; }"}
    keys = {"sources": list(files), "build_args": ["-std=c++14", "-std=c11"]}
    assert first_byte(build(tmp_path, files, **keys)) == 7


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("\n" + HANDLE, {}, r"^sma\.c:2: .*VALUE.* \(see build/build\.log\)$"),
        ('#include "xil_io.h"', {}, r"^sma\.c:1: .*xil_io\.h"),
        (GOOD, {"trap": "next_trap"}, r"firmware\.trap: no source defines a function next_trap "),
        (
            "int uart(void);\n\n" + HANDLE.replace("VALUE", "uart()"),
            {},
            r"^sma\.c:3: uart is used, but no source defines it",
        ),
        ("void handle(char *a, char *b) {}", {}, r"firmware\.handle: .* must be like `int handle"),
        ("int handle(int a, int b) { return a; }", {}, r"firmware\.handle: .* must be like"),
        (GOOD, {"link": "handle"}, r"firmware\.link: .* must be like `void handle\(int port"),
        (
            "int shared;" + GOOD,
            {"sources": ["*.c"]},
            r"^sma\.c:1: shared is defined in two sources",
        ),
        (GOOD, {"build_args": ["-lnothing"]}, r"ibgold\.toml: cannot find -lnothing"),
        (GOOD, {"includes": ["inc"]}, r"firmware\.includes: 'inc' is not a folder"),
        (GOOD, {"sources": ["*.*"]}, r"ibgold\.toml is not a \.c or \.cpp file"),
        (GOOD, {"build_args": ["-fbogus"]}, "-fbogus"),
    ],
)
def test_an_error_is_one_line(build, tmp_path, source, keys, message):
    with pytest.raises(InputError, match=message) as caught:
        build(tmp_path, {"sma.c": source, "other.c": "int shared;"}, **keys)
    assert "\n" not in str(caught.value)
    if "build.log" in str(caught.value):
        assert "error" in (tmp_path / "build/build.log").read_text()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CC": "no-such-cc -O2"}, "CC names 'no-such-cc', and there is no such program"),
        ({"PATH": ""}, "sudo apt install gcc"),
        ({"CC": "cc -nostdlib"}, "CC must be a compiler for the host, not for the board"),
    ],
)
def test_a_compiler_that_cannot_serve_is_named(build, tmp_path, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message):
        build(tmp_path, {"sma.c": GOOD})
