library ieee;
use ieee.std_logic_1164.all;

package stream_pkg is
  constant DATA_W : natural := 8;

  type stream_t is record
    data        : std_logic_vector(DATA_W - 1 downto 0);
    valid, last : std_logic;
  end record;

  type handshake_t is record
    ready : boolean;
  end record;
end package;
