# Builds a verilated design. What all designs share is compiled once, in the folder `runtime`:
# Verilator's library, and its headers. compilers.py runs the targets in the order given here.

include Vtop.mk

# -Os and -O2 take twice as long to compile, and simulate no faster under cocotb.
OPT_FAST = -O1
# The transactor passes a whole packet in one VPI value.
CPPFLAGS += -DVL_VALUE_STRING_MAX_WORDS=256

LIBRARY := $(patsubst %,runtime/%.o,$(VM_GLOBAL_FAST) $(VM_GLOBAL_SLOW))
COMPILE := $(CXX) $(OPT_FAST) $(CXXFLAGS) $(filter-out -MMD -DVM_TRACE%,$(CPPFLAGS)) -DVM_TRACE=0
COMMON := -include runtime/common.h

# Designs share a runtime if this file is the same.
runtime.txt:
	(printf '%s\n' $(COMPILE); $(CXX) --version; cd $(VERILATOR_ROOT)/include; cksum *.h *.cpp) > $@

# A small design is one file. The code that runs only at the start is not optimised.
.PHONY: join shared
join:
	printf '#include "%s.cpp"\n' $(VM_FAST) > Vtop__ALL.cpp
	echo '#pragma GCC optimize("O0")' >> Vtop__ALL.cpp
	printf '#include "%s.cpp"\n' $(VM_SLOW) >> Vtop__ALL.cpp

shared: $(LIBRARY)

# These two are never out of date, because the key covers their sources.
runtime/%.o: | runtime/common.h.gch
	$(COMPILE) $(COMMON) -c $(VERILATOR_ROOT)/include/$*.cpp -o $@.$$$$ && mv $@.$$$$ $@

.PRECIOUS: runtime/common.h.gch
runtime/common.h.gch:
	printf '#include "%s.h"\n' verilated verilated_dpi verilated_timing > runtime/common.h
	$(COMPILE) -c -x c++-header runtime/common.h -o $@.$$$$ && mv $@.$$$$ $@

LOADLIBES += $(LIBRARY)

# cocotb's main includes the design's own header, so it cannot be shared, but these make it quick.
verilator.o Vtop__ALL.o: OBJCACHE =
verilator.o Vtop__ALL.o: CPPFLAGS += $(if $(filter 1,$(VM_TRACE)),,$(COMMON))
