# `make help` lists the targets. Each does the set-up that it needs.

export PATH := $(CURDIR)/.tools/bin:$(PATH)
export IBGOLD_CACHE ?= $(CURDIR)/build/cache
BIN := .venv/bin

.DEFAULT_GOAL := help
.PHONY: help setup demo test test-long test-install interop phy formal synth bench fuzz soak coverage
.PHONY: mutants mutants-listed mutants-drawn
.PHONY: lint lint-python lint-hdl format docs clean distclean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

setup: .venv/installed ## Install Python packages in .venv, and simulators and OpenSM in .tools
	@$(BIN)/python -m compileall -q model/ibgold tb/cocotbext
	@$(BIN)/python scripts/simulators.py
	@$(BIN)/python scripts/ib_tools.py $(if $(filter setup,$(MAKECMDGOALS)),--retry)

.venv/installed: requirements.txt pyproject.toml
	@sh scripts/venv.sh
	@touch $@

demo: setup ## Catch a double VCRC in Verilog, then have OpenSM bring up a good port [SIM=verilator]
	@$(BIN)/python tb/examples/fpga_case/demo.py $(SIM)

test: setup ## Run the model's tests and the RTL benches [ARGS='-k ...'] [SEED=n] [WAVES=1]
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

test-long: setup ## Run the slowest benches, and 100,000 random requests against the C SMA
	$(BIN)/pytest -n auto --dist worksteal -m long $(ARGS)

test-install: .venv/installed ## Install from a wheel and from a git URL, and run the result
	$(BIN)/pytest -n auto -m install

interop: .venv/installed ## Run real Linux in QEMU against the golden host [RECORD=1 renews the recordings]
	@$(BIN)/python scripts/linux_guest.py
	$(BIN)/pytest -m interop -v model/tests/interop $(ARGS)

phy: setup ## Run the physical layer's long tests: every stage, every shape of port, the real timers [SEED=n]
	$(BIN)/pytest -n auto --dist worksteal -m phy -rP $(ARGS)

EDA := PATH="$(CURDIR)/.tools/eda/bin:$$PATH"

.tools/eda/installed: requirements-eda.txt | .venv/installed
	@echo "Installing Yosys, nextpnr and z3 in .tools/eda"
	@$(BIN)/python -m venv .tools/eda
	@.tools/eda/bin/python -m pip install -q --disable-pip-version-check -r $<
	@touch $@

formal: .tools/eda/installed ## Prove the RTL's credits, trailer, link states, M_Key and FIFO
	@$(EDA) $(BIN)/python scripts/formal.py

synth: .tools/eda/installed ## Place and route the RTL on an ECP5, and map its RAMs for Xilinx and Intel [SEEDS='1 2 3'] [TOP=module]
	@$(EDA) $(BIN)/python scripts/synth.py $(TOP) $(SEEDS)
	$(if $(TOP),,@$(EDA) $(BIN)/python -m scripts.synth_vendors)

bench: setup ## Measure `check` against tshark, the RTL's throughput, and the time OpenSM takes
	@$(BIN)/python scripts/check_speed.py
	@$(BIN)/python scripts/check_size.py
	@$(BIN)/python tb/benches/long_runs.py bench
	@$(BIN)/python scripts/fabric_speed.py

fuzz: .venv/installed ## Fuzz every reader, and try 10,000 layouts of text [EACH=seconds] [ONLY='pcap hex']
	$(if $(ONLY),,LAYOUTS=10000 $(BIN)/pytest -q -s model/tests/properties/test_text_layouts.py)
	@$(BIN)/python -m pip install -q --disable-pip-version-check atheris==3.0.0
	PYTHONPATH=model/tests $(BIN)/python -m support.fuzz $(or $(EACH),120) $(ONLY)

soak: setup ## Carry a million damaged packets, model to model and model to RTL [PACKETS=n] [SEED=n]
	PACKETS=$(or $(PACKETS),1000000) $(BIN)/pytest -q -s model/tests/endpoint/test_back_to_back.py
	PACKETS=$(or $(PACKETS),1000000) $(BIN)/python tb/benches/long_runs.py soak

mutants: mutants-listed $(if $(ONLY),,mutants-drawn) ## Run both of the next two; with ONLY, the first

mutants-listed: setup ## Plant faults in hdl/, and see `ibgold verify` name each [ONLY='words', phy or legal]
	@PYTHONPATH=tb/benches $(BIN)/python -m mutants.listed $(ONLY)

mutants-drawn: setup .tools/eda/installed ## Run the suite on random mutants [SEED=n] [OF=model or rtl]
	@$(BIN)/python -m pip install -q --disable-pip-version-check mutmut==3.10.0
	@PYTHONPATH=tb/benches $(BIN)/python -m mutants.drawn $(OF) $(if $(SEED),--seed $(SEED))

coverage: setup ## Measure the benches' line coverage of hdl/, with Verilator
	@$(BIN)/python tb/benches/long_runs.py coverage

lint: lint-python lint-hdl ## Run ruff and mypy, and lint the RTL with Verilator and slang

lint-python: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

FAULTY := tb/examples/double_vcrc/double_vcrc_endpoint.sv

lint-hdl: setup
	@$(BIN)/python scripts/simulators.py --need verilator
	@set -e; for options in -GDATA_W=64 '-GDATA_W=32 -GNUM_VLS=8 -GPARTITION_CAP=70 -GGUID_CAP=8' \
	    '-GNUM_VLS=1 -GMTU=256 -GRX_BLOCKS=6 -GPARTITION_CAP=1 -GGUID_CAP=1 -GFLOW_CONTROL=0'; do \
	  echo "verilator --lint-only -Wall $$options"; \
	  verilator --lint-only --quiet -Wall $$options --top-module ib_endpoint -F hdl/files.f; \
	done
	@set -e; for options in -GLANES=4 '-GLANES=1 -GNUM_VLS=1 -GTRAINING_SCALE=10000'; do \
	  echo "verilator --lint-only -Wall --top-module ib_symbol_endpoint $$options"; \
	  verilator --lint-only --quiet -Wall $$options --top-module ib_symbol_endpoint -F hdl/files.f; \
	done
	@set -e; for options in -GLANES=0 '-GLANES=4 -GFIRMWARE_SMA=1' '-GLANES=1 -GPARTITION_CAP=127'; do \
	  echo "verilator --lint-only -Wall --top-module ib_axi_endpoint $$options"; \
	  verilator --lint-only --quiet -Wall $$options --top-module ib_axi_endpoint -F hdl/files.f; \
	done
	$(BIN)/python scripts/slang_lint.py
	@verilator --lint-only --quiet -Wall --top-module cpu_endpoint -F hdl/files.f \
	  tb/examples/axi_cpu/cpu_endpoint.sv
	@verilator --lint-only --quiet -Wall --top-module double_vcrc_endpoint -F hdl/files.f $(FAULTY)
	@verilator --lint-only --quiet -Wall --top-module last_stage_endpoint -F hdl/files.f \
	  tb/examples/last_stage/last_stage_endpoint.sv
	@verilator --lint-only --quiet -Wall --top-module rdma_write_endpoint -F hdl/files.f \
	  tb/examples/rdma_write/rdma_writer.v tb/examples/rdma_write/rdma_write_endpoint.sv
	@verilator --lint-only --quiet -Wall --top-module two_clocks_lint -F tb/examples/two_clocks/top.f \
	  tb/benches/verify/two_clocks_lint.sv

format: .venv/installed ## Format the Python
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: .venv/installed ## Make docs/rules.md from the rules, and the registers' files from their map
	$(BIN)/python -m scripts.registers
	$(BIN)/python -c 'from ibgold.report.rulebook import markdown; print(end=markdown())' > docs/rules.md

clean: ## Remove simulation output and cached builds
	rm -rf build dist

distclean: clean ## Remove .venv and .tools as well
	rm -rf .venv .tools
