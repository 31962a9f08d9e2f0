// An endpoint in a house style: structs, an interface, and two clocks.
-F ../../../hdl/files.f
+incdir+include
rtl/hca_pkg.sv
rtl/stream_if.sv
rtl/beat_fifo.sv
rtl/hca_top.sv
