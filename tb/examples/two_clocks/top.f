// An endpoint in a house style: structs, an interface, and two clocks.
-F ../../../hdl/files.f
+incdir+include
rtl/hca_top.sv
rtl/beat_fifo.sv
rtl/stream_if.sv
rtl/hca_pkg.sv
