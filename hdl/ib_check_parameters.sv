// Stops elaboration at a parameter that the endpoint cannot honour.
//
// Icarus 11 has no $error at elaboration, so a module that does not exist carries each message.
`default_nettype none

module ib_check_parameters #(
    parameter int DATA_W           = 64,
    parameter int NUM_VLS          = 2,
    parameter int MTU              = 4096,
    parameter int RX_BLOCKS        = 255,
    parameter int PARTITION_CAP    = 8,
    parameter int GUID_CAP         = 2,
    parameter int CLOCK_HZ         = 125_000_000,
    parameter int MANAGEMENT_SCALE = 1,
    parameter int TRAINING_SCALE   = 1
) ();

  generate
    if (DATA_W != 32 && DATA_W != 64) begin : g_width
      DATA_W_must_be_32_or_64 u_error ();
    end
    if (NUM_VLS != 1 && NUM_VLS != 2 && NUM_VLS != 4 && NUM_VLS != 8) begin : g_vls
      NUM_VLS_must_be_1_2_4_or_8 u_error ();
    end
    if (MTU < 256 || MTU > 4096 || (MTU & (MTU - 1)) != 0) begin : g_mtu
      MTU_must_be_256_512_1024_2048_or_4096 u_error ();
    end
    if (RX_BLOCKS < MTU / 64 + 2 || RX_BLOCKS > 2048) begin : g_blocks
      RX_BLOCKS_must_hold_the_longest_packet_and_be_at_most_2048 u_error ();
    end
    if (PARTITION_CAP < 1 || PARTITION_CAP > 128) begin : g_partitions
      PARTITION_CAP_must_be_1_to_128 u_error ();
    end
    if (GUID_CAP < 1 || GUID_CAP > 8) begin : g_guids
      GUID_CAP_must_be_1_to_8 u_error ();
    end
    if (CLOCK_HZ < 1_000_000) begin : g_clock
      CLOCK_HZ_must_be_at_least_1_MHz u_error ();
    end
    if (MANAGEMENT_SCALE < 1 || MANAGEMENT_SCALE > CLOCK_HZ / 2) begin : g_management
      MANAGEMENT_SCALE_must_be_positive_and_leave_two_clocks_a_second u_error ();
    end
    if (TRAINING_SCALE < 1 || TRAINING_SCALE > CLOCK_HZ / 200) begin : g_training
      TRAINING_SCALE_must_be_positive_and_leave_two_clocks_in_10_ms u_error ();
    end
  endgenerate

endmodule

`default_nettype wire
