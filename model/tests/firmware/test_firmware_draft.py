"""Drafting the [firmware] table from C."""

import codecs
import tomllib

import pytest

from ibgold.dut.backends.firmware.draft import draft_firmware
from ibgold.dut.backends.firmware.functions import functions
from ibgold.errors import InputError
from support.specimens import ROOT

C_SMA = ROOT / "tb/examples/c_sma"


def drafted(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    text = draft_firmware([folder / name for name in files if name.endswith(".c")], folder)
    return tomllib.loads(text)["firmware"], text


def test_the_draft_for_the_reference_is_its_own_table():
    table = tomllib.loads((C_SMA / "ibgold.toml").read_text())
    assert tomllib.loads(draft_firmware([C_SMA / "sma.c", C_SMA / "sma.h"], C_SMA)) == table


def test_only_definitions_at_file_scope_are_functions():
    text = r"""
        #define FAKE(x) int fake(x) { \
            return 0; }
        /* int commented(void) { */ // }
        int declared(void);
        struct s { int (*member)(void); } value = { "{ int quoted(void) {", '{' };
        extern "C" {
        static inline
        int __attribute__((section(".fast"), aligned(4))) real(const struct smp *in, u8 out[256])
        { if (in) { while (1) {} } }
        }
        namespace board { void hidden() {} }
        void Agent::method() {}
        void last() {}
    """
    assert [(each.name, each.shape) for each in functions(text)] == [("real", "pp"), ("last", "")]


def test_hooks_are_guessed_by_shape_and_by_name(tmp_path):
    source = """
        void uart_init(void) {}
        void SmaInit(void) {}
        static int handle_port_info(const smp_t *in, smp_t *out) {}
        void copy_mad(void *to, const void *from) {}
        bool ProcessSMP(const smp_t *in, smp_t *out) {}
        void timer_tick(uint32_t milliseconds) {}
        int main(void) {}
    """
    table, text = drafted(tmp_path, {"fw.c": source})
    assert table == {"sources": ["fw.c"], "reset": "SmaInit", "handle": "ProcessSMP"}
    assert (text.count("# guess"), text.count("# TODO")) == (2, 0)


def test_include_folders_are_found_and_what_is_missing_is_marked(tmp_path):
    files = {
        "src/é[1].c": '#include <stdint.h>\n#include "near.h"\n#include <ib/mad.h>\n',
        "src/near.h": '#include "near.h"\n#include "xparameters.h"\n',
        "include/ib/mad.h": '#include "regs.h"\n',
        "bsp/v2/regs.h": "",
    }
    table, text = drafted(tmp_path, files)
    assert table == {"sources": ["src/é[[]1].c"], "includes": ["include", "bsp/v2"]}
    assert '# TODO: add to includes the folder of "xparameters.h"\n' in text
    assert '# handle = ""  # TODO: int f(const uint8_t *in, uint8_t *out)' in text


def test_given_includes_and_defines_are_kept(tmp_path):
    drafted(tmp_path, {"a.c": '#include "a.h"', "old/a.h": "", "v2/a.h": ""})
    defines = {"BOARD": "2", "NAME(x)": '"é"'}
    text = draft_firmware([tmp_path / "a.c"], tmp_path, includes=[tmp_path / "v2"], defines=defines)
    table = tomllib.loads(text)["firmware"]
    assert (table["includes"], table["defines"], "# guess" in text) == (["v2"], defines, False)


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8, b"/* \xa9 in Latin-1 */\r\n"])
def test_a_file_from_windows_gives_the_same_draft(tmp_path, start):
    source = start + b'#include "a.h"\r\n#define B \\\r\n {\r\nint rx(u8 *mad)\r\n{\r\n}\r\n'
    table, _ = drafted(tmp_path, {"a.c": source, "inc/a.h": ""})
    assert table == {"sources": ["a.c"], "includes": ["inc"], "handle": "rx"}


@pytest.mark.parametrize(("name", "message"), [("a.c", "No such file"), ("a.h", "only headers")])
def test_sources_that_cannot_serve_are_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        draft_firmware([tmp_path / name], tmp_path)
