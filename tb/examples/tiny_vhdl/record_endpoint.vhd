-- tiny_endpoint behind ports that are records.
library ieee;
use ieee.std_logic_1164.all;
use work.stream_pkg.all;

entity record_endpoint is
  generic (
    VENDOR_ID : natural := 16#020000#
  );
  port (
    clk    : in  std_logic;
    rst_n  : in  std_logic;
    rx     : in  stream_t;
    tx     : out stream_t;
    tx_ack : in  handshake_t
  );
end entity;

architecture rtl of record_endpoint is
  signal ready : std_logic;
begin

  ready <= '1' when tx_ack.ready else '0';

  core : entity work.tiny_endpoint
    generic map (VENDOR_ID => VENDOR_ID)
    port map (
      aclk => clk, aresetn => rst_n,
      s_axis_tdata => rx.data, s_axis_tvalid => rx.valid, s_axis_tlast => rx.last,
      m_axis_tdata => tx.data, m_axis_tvalid => tx.valid, m_axis_tlast => tx.last,
      m_axis_tready => ready
    );

end architecture;
