"""`make lint`: slang, which keeps closer to the standard than Verilator, on each top level."""

import sys

from pyslang.driver import Driver

# A cast that does nothing at one width is needed at another.
WARNINGS = "-Wextra -Wno-useless-cast -Werror"
BUILDS = (
    "ib_endpoint",
    "ib_endpoint -G DATA_W=32 -G NUM_VLS=8",
    "ib_symbol_endpoint",
    "ib_axi_endpoint",
    "ib_axi_endpoint -G LANES=1 -G FIRMWARE_SMA=1",
)


def is_clean(build: str) -> bool:
    driver = Driver()
    driver.addStandardArgs()
    return bool(
        driver.parseCommandLine(f"slang {WARNINGS} -F hdl/files.f --top {build}")
        and driver.processOptions()
        and driver.parseAllSources()
        and driver.runFullCompilation(quiet=True)
    )


if __name__ == "__main__":
    if failed := [build for build in BUILDS if not is_clean(build)]:
        sys.exit(f"slang finds fault with {'; '.join(failed)}")
