// Runs mee_metadata in lock-step with the model: each step's record gives the block its inputs, and each
// output is checked against the field that the model made from them. +log=FILE keeps the records.

module bench;
  import sealmem_pkg::*;

  localparam int Requests = 600;
  localparam int FlushedRequests = 100;
  // A counter needs 55 increments to set each of its bits, and one more for its feedback to show.
  localparam int HotRounds = 60;
  localparam int DataLines = 96 * 1024 * 1024 / 64;
  localparam int RootLevel = 4;
  localparam logic [55:0] NeverWritten = 56'd1;

  logic clk = 0;
  logic [55:0] counter, next_counter, tag;
  logic [26:6] data_line;
  logic [2:0] level, node_slot, tags_slot;
  logic [26:0] node_address, tags_address;
  logic [7:0][55:0] counters;
  logic [7:0][63:0] packed_line;

  mee_metadata dut (.*);

  chandle model;
  int increments = 0, feedbacks = 0, mappings = 0, packings = 0;
  // The bits that were packed as ones, and the slots that were mapped on each level.
  logic [7:0][55:0] packed_counter_bits = 0;
  logic [55:0] packed_tag_bits = 0;
  logic [RootLevel:0][7:0] mapped_slots = 0;

  function automatic void require(int status);
    if (status != SEALMEM_OK) $fatal(1, "%s", sealmem_last_error());
  endfunction

  // Whether there is such an operation at `start` or later.
  function automatic bit found(string query, int unsigned start, output int unsigned operation);
    int status = sealmem_find(model, query, start, operation);
    if (status != SEALMEM_ABSENT) require(status);
    return status == SEALMEM_OK;
  endfunction

  function automatic logic [55:0] number(int unsigned operation, string field, logic [55:0] if_null);
    longint unsigned value;
    int status = sealmem_get_number(model, operation, field, value);
    if (status == SEALMEM_ABSENT) return if_null;
    require(status);
    assert (value[63:56] == 0);
    return value[55:0];
  endfunction

  task automatic tick();
    #1 clk = 1;
    #1 clk = 0;
  endtask

  task automatic check_increment(int unsigned operation);
    counter = number(operation, "old", NeverWritten);
    tick();
    require(sealmem_check_number(model, operation, "new", 64'(next_counter)));
    increments++;
    if (counter[55]) feedbacks++;
  endtask

  // A node is tagged, and then stored.
  task automatic check_packing(int unsigned tagging);
    bit [7:0][63:0] line;
    int unsigned store;
    string query = $sformatf("op=transfer direction=write address=0x%h", number(tagging, "address", 0));
    require(sealmem_get_bytes(model, tagging, "line_bytes", line, 64));
    foreach (line[word]) counters[word] = line[word][55:0];
    tag = number(tagging, "tag", 0);
    tick();
    require(sealmem_find(model, query, tagging, store));
    require(sealmem_check_bytes(model, store, "line_bytes", packed_line, 64));
    packings++;
    packed_counter_bits |= counters;
    packed_tag_bits |= tag;
  endtask

  // A request looks up each level in turn until one hits. Evictions come after that.
  task automatic check_path();
    int unsigned lookup = 0;
    bit has_hit = 0;
    for (int climbed = 0; climbed < RootLevel && !has_hit; climbed++) begin
      level = 3'(climbed);
      tick();
      require(sealmem_find(model, $sformatf("op=lookup level=%0d", level), lookup, lookup));
      require(sealmem_check_number(model, lookup, "address", 64'(node_address)));
      has_hit = number(lookup, "hit", 0) != 0;
      mappings++;
    end
  endtask

  // A write's tag goes to its word of the line of tags.
  task automatic check_tag_place();
    bit [7:0][63:0] tags;
    int unsigned store, tagging;
    tick();
    require(sealmem_find(model, "op=transfer direction=write role=mac", 0, store));
    require(sealmem_check_number(model, store, "address", 64'(tags_address)));
    require(sealmem_get_bytes(model, store, "line_bytes", tags, 64));
    require(sealmem_find(model, "op=tag direction=write role=data", 0, tagging));
    require(sealmem_check_number(model, tagging, "tag", tags[tags_slot]));
  endtask

  task automatic check_record();
    int unsigned at;
    for (int unsigned start = 0; found("op=counter", start, at); start = at + 1) check_increment(at);
    for (int unsigned start = 0; found("op=tag direction=write role=tree", start, at); start = at + 1)
      check_packing(at);
  endtask

  // After one write to a flushed memory, the write and a flush advance one counter on each level.
  task automatic check_slots(int first_level, int last_level);
    int unsigned advance;
    for (int climbed = first_level; climbed <= last_level; climbed++) begin
      level = 3'(climbed);
      tick();
      require(sealmem_find(model, $sformatf("op=counter level=%0d", level), 0, advance));
      require(sealmem_check_number(model, advance, "address", 64'(node_address)));
      require(sealmem_check_number(model, advance, "slot", 64'(node_slot)));
      mapped_slots[level][node_slot] = 1;
      mappings++;
    end
  endtask

  task automatic write_line(logic [26:6] line);
    data_line = line;
    require(sealmem_write(model, 64'({line, 6'b0}), {16{$urandom}}, 64));
    check_path();
    check_slots(0, 0);
    check_tag_place();
    check_record();
  endtask

  task automatic flush();
    require(sealmem_flush(model));
    check_record();
  endtask

  task automatic make_model();
    chandle settings;
    string log;
    require(sealmem_config_new("sgx", settings));
    require(sealmem_config_set(settings, "machine=sgx"));
    require(sealmem_config_set(settings, "metadata_cache.size=2KiB"));
    require(sealmem_model_new(settings, model));
    require(sealmem_config_free(settings));
    if ($value$plusargs("log=%s", log)) require(sealmem_log(model, log));
  endtask

  initial begin
    make_model();
    // The eight lines under one node are hot, and it is packed after each round.
    repeat (HotRounds) begin
      for (int slot = 0; slot < 8; slot++) write_line(21'(DataLines - 8 + slot));
      flush();
    end
    repeat (Requests) write_line(21'($urandom_range(DataLines - 1)));
    flush();
    repeat (FlushedRequests) begin
      write_line(21'($urandom_range(DataLines - 1)));
      flush();
      check_slots(1, RootLevel);
    end
    if (feedbacks == 0) $fatal(1, "the stimulus missed the feedback");
    if (!(&{packed_counter_bits, packed_tag_bits})) $fatal(1, "the stimulus left a bit unpacked");
    if (!(&mapped_slots)) $fatal(1, "the stimulus missed a slot of a level");
    $display("%0d increments (%0d with feedback), %0d addresses and %0d packed lines agree",
             increments, feedbacks, mappings, packings);
    require(sealmem_model_free(model));
    $finish;
  end
endmodule
