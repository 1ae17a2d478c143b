// The metadata logic of the MEE's 128 MiB region, as docs/trees.md defines it: the counter increment, the
// address map and tag packing. Each result is ready one cycle after its inputs.

module mee_metadata (
    input logic clk,

    input  logic [55:0] counter,
    output logic [55:0] next_counter,

    // Level 0 is the versions, and 4 is the root.
    input  logic [26:6] data_line,
    input  logic [ 2:0] level,
    output logic [26:0] node_address,
    output logic [ 2:0] node_slot,
    output logic [26:0] tags_address,
    output logic [ 2:0] tags_slot,

    input  logic [7:0][55:0] counters,
    input  logic [55:0]      tag,
    output logic [7:0][63:0] packed_line
);
  localparam logic [55:0] Taps = 56'h80_000C_0000_0001;
  localparam logic [26:0] MetadataBase = 27'h600_0000;

  // Eight data lines share a line of tags, and the line of versions that follows it.
  logic [26:0] pair_address;
  assign pair_address = MetadataBase | {2'b0, data_line[26:9], 7'b0};

  always_ff @(posedge clk) begin : increment
    next_counter <= {counter[54:0], 1'b0} ^ (counter[55] ? Taps : '0);
  end

  always_ff @(posedge clk) begin : map_address
    tags_address <= pair_address;
    tags_slot <= ~data_line[8:6];
    case (level)
      3'd0: {node_address, node_slot} <= {pair_address | 27'h40, data_line[8:6]};
      3'd1: {node_address, node_slot} <= {{6{1'b1}}, data_line[26:12], 6'b0, data_line[11:9]};
      3'd2: {node_address, node_slot} <= {{9{1'b1}}, data_line[26:15], 6'b0, data_line[14:12]};
      3'd3: {node_address, node_slot} <= {{12{1'b1}}, data_line[26:18], 6'b0, data_line[17:15]};
      default: {node_address, node_slot} <= {{15{1'b1}}, data_line[26:21], 6'b0, data_line[20:18]};
    endcase
  end

  always_ff @(posedge clk) begin : pack_tag
    for (int word = 0; word < 8; word++) begin
      packed_line[word] <= {1'b0, tag[7*word+:7], counters[word]};
    end
  end
endmodule
