"""File lists as projects write them, and the order in which their files compile."""

import os
from pathlib import Path

import pytest

from ibgold.errors import InputError
from ibgold.rtl.sources import gather


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes the files, and gives the sources of top.f."""
    monkeypatch.chdir(tmp_path)

    def read(files, named=("top.f",), defines={}):  # noqa: B006
        for name, content in {"rtl/a.sv": "", "rtl/b.sv": "", "inc/a.svh": "", **files}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return gather([Path(each) for each in named], Path(), [], defines)

    return read


def names(paths):
    return [os.path.relpath(each) for each in paths]


@pytest.mark.parametrize(
    "text",
    [
        "+incdir+inc\n+define+W=8+FAST\nrtl/a.sv\nrtl/b.sv\n",
        "+incdir+inc +define+W=8 +define+FAST rtl/a.sv rtl/b.sv",
        "// mine\r\n+incdir+./inc/\r\n-DW=8 -DFAST # two\r\n./rtl/a.sv // one\r\nrtl\\b.sv\r\n",
        '/* old.sv\nolder.sv */ -Iinc \\\n+define+W=8+FAST\n"rtl/a.sv"\nrtl//b.sv\nrtl/a.sv\n',
        "-incdir $HERE/inc\n+define+W=${EIGHT}+FAST\n$(HERE)/rtl/*.sv\n",
        "\ufeff+incdir+inc+not_there\n+define+W=8+FAST\nrtl/a.sv\nrtl/b.sv\n",
        "+incdir+inc\n+define+W=8+FAST\nrtl/a.sv\nrtl/b.sv\n".encode("utf-16"),
        "// caf\xe9\n+incdir+inc\n+define+W=8+FAST\nrtl/a.sv\nrtl/b.sv\n".encode("latin-1"),
    ],
    ids=["plain", "one line", "Windows", "comments", "variables", "BOM", "UTF-16", "Latin-1"],
)
def test_every_way_to_write_a_list_gives_the_same_design(project, monkeypatch, text):
    monkeypatch.setenv("HERE", os.getcwd())
    monkeypatch.setenv("EIGHT", "8")
    sources = project({"top.f": text})
    assert (names(sources.files), names(sources.includes)) == (["rtl/a.sv", "rtl/b.sv"], ["inc"])
    assert (sources.defines, sources.ignored) == ({"W": "8", "FAST": 1}, [])


@pytest.mark.parametrize(("option", "file"), [("-F", "ip/rtl/a.sv"), ("-f", "rtl/a.sv")])
def test_a_nested_list_starts_its_paths_as_its_option_says(project, option, file):
    files = {"top.f": f"{option} ip/ip.f", "ip/ip.f": "rtl/a.sv", "ip/rtl/a.sv": ""}
    assert names(project(files).files) == [file]


def test_libraries_are_kept_and_a_vendors_options_are_set_aside(project):
    text = "-sv -timescale 1ns/1ps +acc -v rtl/b.sv -y rtl +libext+.v+.sv -64 rtl/a.sv"
    sources = project({"top.f": text})
    assert names(sources.files + sources.library_files) == ["rtl/a.sv", "rtl/b.sv"]
    assert (names(sources.library_folders), sources.extensions) == (["rtl"], [".v", ".sv"])
    assert sources.ignored == ["-sv", "-timescale 1ns/1ps", "+acc", "-64"]


def test_the_macros_of_the_toml_win(project):
    assert project({"top.f": "+define+W=8"}, defines={"W": 16}).defines == {"W": 16}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"top.f": "rtl/a.sv\n\nrtl/c.sv"}, "top.f:3: rtl/c.sv is not there"),
        ({"top.f": "$NO_SUCH_ROOT/a.sv"}, "top.f:1: the environment variable NO_SUCH_ROOT is not"),
        ({"top.f": "rtl/a.sv -f"}, "-f needs a path"),
        ({"top.f": "rtl"}, "rtl is a folder; write -y or \\+incdir\\+"),
        ({"top.f": "-f other.f", "other.f": "-F top.f"}, "top.f names itself"),
        (
            {"top.f": "ip/ip.f", "ip/ip.f": "rtl/a.sv", "ip/rtl/a.sv": ""},
            "rtl/a.sv may be ip/rtl/a.sv or rtl/a.sv",
        ),
    ],
)
def test_a_fault_in_a_list_is_named_with_its_line(project, files, message):
    with pytest.raises(InputError, match=message):
        project(files)


@pytest.mark.parametrize(
    ("files", "order"),
    [
        (
            {
                "macros.sv": "`define W 8 // types::word",
                "top.sv": "module top import beats::*; (); endmodule",
                "beats.sv": "package beats; types::word w; endpackage",
                "types.sv": "package automatic types; endpackage",
            },
            ["macros.sv", "types.sv", "beats.sv", "top.sv"],
        ),
        (
            {
                "top.vhd": "use WORK.Beats.all; entity top is end; u: entity work.core",
                "core_rtl.vhd": "architecture rtl of core is begin end;",
                "core.vhd": "entity core is end; -- work.top",
                "beats.vhd": "package beats is end;",
            },
            ["beats.vhd", "core.vhd", "top.vhd", "core_rtl.vhd"],
        ),
    ],
    ids=["SystemVerilog", "VHDL"],
)
def test_a_package_comes_before_its_users_and_the_rest_keep_their_order(project, files, order):
    assert names(project(files, named=files).files) == order
