# Quartus: the clock crossings of ib_axi_endpoint. Do not put the two clocks in asynchronous groups:
# that would override it. Put your own two clocks here, and the faster one's period in ns.

set link_clock [get_clocks clk]
set user_clock [get_clocks user_clk]
set period 8.0
set crossings [get_registers {*|crossing_q*}]

# A Gray code, or a word behind its request, must arrive within one period. Quartus counts the
# clocks' skew in set_max_delay, so the path is freed from its clocks, and its nets get the limit.
foreach {from to} [list $link_clock $user_clock $user_clock $link_clock] {
    set_max_delay -from $from -to $to 100
    set_min_delay -from $from -to $to -100
}
set_net_delay -max $period -from [get_registers {*_gray_q* *|sample_q*}] -to $crossings

# A reset may rise at any time. These registers make its fall synchronous.
set_false_path -to [get_pins -compatibility_mode {*|releasing_q*|clrn}]
