# Vivado: the clock crossings of ib_axi_endpoint. Read it with `read_xdc -ref ib_axi_endpoint`, after
# your clocks are defined. Do not put the two clocks in asynchronous groups: that would override it.

set link_clock [get_clocks -of_objects [get_ports clk]]
set user_clock [get_clocks -of_objects [get_ports user_clk]]
set period [get_property -min PERIOD [list $link_clock $user_clock]]
set crossings [get_cells -hierarchical -filter {IS_SEQUENTIAL && NAME =~ *crossing_q*}]

# A Gray code, or a word behind its request, must arrive within one period of the faster clock.
set_max_delay -datapath_only -from $link_clock -to $crossings $period
set_max_delay -datapath_only -from $user_clock -to $crossings $period

# A reset may rise at any time. These registers make its fall synchronous.
set_false_path -to [get_pins -hierarchical -filter {NAME =~ *releasing_q*/PRE}]
