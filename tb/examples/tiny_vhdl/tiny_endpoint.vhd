-- The least that a subnet manager can discover: it answers a directed-route Get(NodeInfo).
--
-- AXI4-Stream, a byte wide, one packet at a time. It shares nothing with hdl/.
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity tiny_endpoint is
  generic (
    VENDOR_ID : natural := 16#020000#
  );
  port (
    aclk, aresetn : in std_logic;

    s_axis_tdata  : in std_logic_vector(7 downto 0);
    s_axis_tvalid : in std_logic;
    s_axis_tlast  : in std_logic;

    m_axis_tdata  : out std_logic_vector(7 downto 0);
    m_axis_tvalid : out std_logic;
    m_axis_tready : in  std_logic;
    m_axis_tlast  : out std_logic
  );
end entity;

architecture rtl of tiny_endpoint is
  subtype byte is std_logic_vector(7 downto 0);
  subtype crc is std_logic_vector(31 downto 0);
  type bytes is array (natural range <>) of byte;

  -- Places in an SMP packet.
  constant MAD         : natural := 28;
  constant DATA        : natural := MAD + 64;
  constant RETURN_PATH : natural := MAD + 192;
  constant ICRC_AT     : natural := 284;
  constant VCRC_AT     : natural := 288;
  constant SIZE        : natural := 290;

  constant GUID : std_logic_vector(63 downto 0) := x"0200000000000008";
  constant HEADERS : std_logic_vector(0 to 8 * MAD - 1) :=
    x"F002FFFF0048FFFF" & x"6400FFFF0000000000000000" & x"0000000000000000";
  constant NODE_INFO : std_logic_vector(0 to 511) :=
    x"01010101" & 64x"0" & GUID & GUID & x"0001" & 48x"0" & x"01"
    & std_logic_vector(to_unsigned(VENDOR_ID, 24)) & 192x"0";

  -- Each byte enters from its lowest bit, so the polynomial is reflected.
  function step (state, polynomial : crc; value : byte) return crc is
    variable result : crc := state xor (24x"0" & value);
  begin
    for n in 1 to 8 loop
      result := ('0' & result(31 downto 1)) xor (polynomial and result(0));
    end loop;
    return result;
  end function;

  type phase_t is (RECEIVE, JUDGE, SEND, IGNORE);

  signal phase      : phase_t;
  signal request    : bytes(0 to SIZE) := (others => x"00");
  signal place      : natural range 0 to SIZE + 1;
  signal icrc, vcrc : crc;
  signal mid_packet : boolean;  -- on the way in, whether or not it is being kept
  signal reply      : byte;
  signal hop_count  : natural range 0 to 255;
  signal is_sound, is_for_us, is_served : boolean;
begin

  hop_count <= to_integer(unsigned(request(MAD + 7)));

  -- A register that has taken its own CRC is left with a constant.
  is_sound <= place = SIZE and request(4)(2 downto 0) = "000" and request(5) = x"48"
              and icrc = x"DEBB20E3" and vcrc = x"0000556F";
  is_for_us <= request(0) = x"F0" and request(1)(1 downto 0) = "10" and request(2 to 3) = (x"FF", x"FF")
               and request(8) = x"64" and request(9)(5 downto 4) = "00"
               and request(13 to 15) = (x"00", x"00", x"00") and request(MAD to MAD + 1) = (x"01", x"81")
               and (request(MAD + 3) = x"01" or request(MAD + 3) = x"02")
               and request(MAD + 4)(7) = '0' and request(MAD + 6) = request(MAD + 7) and hop_count < 64
               and request(MAD + 34 to MAD + 35) = (x"FF", x"FF");
  is_served <= request(MAD + 2 to MAD + 3) = (x"01", x"01") and request(MAD + 16 to MAD + 17) = (x"00", x"11");

  compose : process (all)
  begin
    case place is
      when 0 to MAD - 1 => reply <= HEADERS(8 * place to 8 * place + 7);
      when MAD + 3 => reply <= x"81";
      when MAD + 4 => reply <= x"80";
      when MAD + 5 => reply <= x"00" when is_served else x"0C";
      when DATA to DATA + 63 =>
        reply <= NODE_INFO(8 * (place - DATA) to 8 * (place - DATA) + 7) when is_served else x"00";
      when ICRC_AT to VCRC_AT - 1 => reply <= not icrc(8 * (place - ICRC_AT) + 7 downto 8 * (place - ICRC_AT));
      when VCRC_AT to SIZE - 1 => reply <= not vcrc(8 * (place - VCRC_AT) + 7 downto 8 * (place - VCRC_AT));
      when SIZE to SIZE + 1 => reply <= x"00";
      when others => reply <= x"01" when hop_count > 0 and place = RETURN_PATH + hop_count else request(place);
    end case;
  end process;

  m_axis_tdata  <= reply;
  m_axis_tvalid <= '1' when phase = SEND else '0';
  m_axis_tlast  <= '1' when place = SIZE - 1 else '0';

  walk : process (aclk)
    -- One pair of registers serves both directions, since the two never overlap.
    procedure take (value : byte; icrc_ends, vcrc_ends : natural) is
      variable masked : byte := value;
    begin
      if place = 0 then masked := value or x"F0"; elsif place = 12 then masked := x"FF"; end if;
      if place < icrc_ends then icrc <= step(icrc, x"EDB88320", masked); end if;
      if place < vcrc_ends then vcrc <= step(vcrc, x"0000D008", value); end if;
      place <= minimum(place + 1, SIZE + 1);
    end procedure;

    procedure enter (following : phase_t) is
    begin
      phase <= following;
      place <= 0;
      icrc  <= x"FFFFFFFF";
      vcrc  <= x"0000FFFF";
    end procedure;
  begin
    if rising_edge(aclk) then
      if s_axis_tvalid then mid_packet <= s_axis_tlast = '0'; end if;
      case phase is
        when RECEIVE =>
          if s_axis_tvalid then
            request(minimum(place, SIZE)) <= s_axis_tdata;
            take(s_axis_tdata, VCRC_AT, SIZE);
            if s_axis_tlast then phase <= JUDGE; end if;
          end if;
        when JUDGE =>
          if is_sound and is_for_us then enter(SEND); else enter(IGNORE); end if;
        when SEND =>
          if m_axis_tready then
            take(reply, ICRC_AT, VCRC_AT);
            if place = SIZE - 1 then enter(IGNORE); end if;
          end if;
        when IGNORE =>  -- the rest of a packet that began while this one was being dealt with
          if (s_axis_tvalid and s_axis_tlast) = '1' or (s_axis_tvalid = '0' and not mid_packet) then
            phase <= RECEIVE;
          end if;
      end case;
      if not aresetn then
        enter(RECEIVE);
        mid_packet <= false;
      end if;
    end if;
  end process;

end architecture;
