// A small MEE with the stored format of examples/openmpe.toml. It has no cache, serves one request at a time, and
// updates its whole path with each write. Addresses are numbers of lines, and memory answers within a cycle.

module mee (
    input logic clk,
    input logic reset,
    input logic [127:0] pad_key,
    input logic [127:0] mask_key,
    input logic [511:0] hash_key,

    // A request is held until `done`. One with no enabled bits is a read.
    input  logic         request,
    input  logic [ 20:0] data_line,
    input  logic [511:0] write_enables,
    input  logic [511:0] write_data,
    output logic         done,
    output logic         violation,
    output logic         exhausted,
    output logic [511:0] read_data,

    output logic [ 25:0] memory_line,
    input  logic [511:0] memory_read_data,
    output logic         memory_write,
    output logic [511:0] memory_write_data
);
  import mee_crypto::*;

  typedef logic [7:0][55:0] row_t;

  localparam int RootLevel = 4;
  localparam int RootNodes = 48;
  localparam logic [55:0] NeverWritten = 56'd1;
  localparam row_t Blank = {8{NeverWritten}};
  localparam logic [55:0] Taps = 56'h80_000C_0000_0001;
  localparam logic [25:0] DataBase = 26'h100_0000;
  localparam logic [25:0] TagsBase = 26'h118_0000;
  localparam logic [RootLevel-1:0][25:0] LevelBase = {26'h11f_fe00, 26'h11f_f000, 26'h11f_8000, 26'h11b_0000};

  // Each state but Idle and Advance moves one line.
  enum {Idle, FetchNode, FetchTags, FetchData, Advance, StoreData, StoreTags, StoreNode} state;

  row_t root[RootNodes];
  // The request's nodes, from its versions up to its node of the root.
  row_t [RootLevel:0] path;
  logic [1:0] level;
  row_t tags;
  logic [511:0] ciphertext;

  // The slot that leads to the request's line on each level, the counter in it, and the next value of that.
  logic [RootLevel:0][2:0] slots;
  logic [RootLevel:0][55:0] counters, next_counters;
  logic is_used_up;
  assign slots = data_line[14:0];
  always_comb begin
    is_used_up = 0;
    for (int up = 0; up <= RootLevel; up++) begin
      counters[up] = path[up][slots[up]];
      next_counters[up] = {counters[up][54:0], 1'b0} ^ (counters[up][55] ? Taps : '0);
      is_used_up |= next_counters[up] == NeverWritten;
    end
  end

  logic [25:0] own_line, node_line;
  logic [55:0] parent_counter;
  assign own_line = DataBase + 26'(data_line);
  assign node_line = LevelBase[level] + (26'(data_line) >> 3 * (level + 1));
  assign parent_counter = counters[32'(level)+1];

  function automatic logic [55:0] node_tag(row_t node);
    return tag(mask_key, hash_key, node_line, parent_counter, 512'(node));
  endfunction

  function automatic logic [55:0] data_tag(logic [511:0] data);
    return tag(mask_key, hash_key, own_line, counters[0], data);
  endfunction

  task automatic store(logic [25:0] line, logic [511:0] content);
    {memory_write, memory_line, memory_write_data} <= {1'b1, line, content};
  endtask

  task automatic answer(logic is_violation, logic is_exhausted);
    {done, violation, exhausted} <= {1'b1, is_violation, is_exhausted};
    state <= Idle;
  endtask

  always_ff @(posedge clk) begin
    {done, memory_write} <= 0;
    case (state)
      Idle:
      if (request && !done) begin
        path[RootLevel] <= root[data_line[20:15]];
        read_data <= 0;
        level <= 3;
        memory_line <= LevelBase[3] + 26'(data_line[20:12]);
        state <= FetchNode;
      end
      FetchNode: begin
        // Where the parent says that a node was never written, memory's copy means nothing.
        path[3'(level)] <= parent_counter == NeverWritten ? Blank : memory_read_data[447:0];
        level <= level - 1;
        memory_line <= (level == 0 ? TagsBase + 26'(data_line[20:3]) : LevelBase[32'(level)-1] + (26'(data_line) >> 3 * level));
        if (level == 0) state <= FetchTags;
        if (parent_counter != NeverWritten && node_tag(memory_read_data[447:0]) != memory_read_data[503:448])
          answer(1, 0);
      end
      FetchTags: begin
        tags <= memory_read_data[447:0];
        memory_line <= own_line;
        state <= FetchData;
      end
      FetchData:
      if (counters[0] != NeverWritten && data_tag(memory_read_data) != tags[slots[0]]) answer(1, 0);
      else begin
        if (counters[0] != NeverWritten) read_data <= memory_read_data ^ pad(pad_key, own_line, counters[0]);
        if (write_enables == 0) answer(0, 0);
        else if (is_used_up) answer(0, 1);
        else state <= Advance;
      end
      Advance: begin
        for (int up = 0; up <= RootLevel; up++) path[up][slots[up]] <= next_counters[up];
        root[data_line[20:15]][slots[RootLevel]] <= next_counters[RootLevel];
        ciphertext <= (read_data & ~write_enables | write_data & write_enables) ^ pad(pad_key, own_line, next_counters[0]);
        state <= StoreData;
      end
      StoreData: begin
        store(own_line, ciphertext);
        tags[slots[0]] <= data_tag(ciphertext);
        state <= StoreTags;
      end
      StoreTags: begin
        store(TagsBase + 26'(data_line[20:3]), 512'(tags));
        level <= 0;
        state <= StoreNode;
      end
      StoreNode: begin
        store(node_line, 512'({node_tag(path[3'(level)]), path[3'(level)]}));
        level <= level + 1;
        if (level == 3) answer(0, 0);
      end
    endcase
    if (reset) begin
      state <= Idle;
      root <= '{default: Blank};
    end
  end
endmodule
