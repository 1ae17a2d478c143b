// Plays the generated suite on mee, under the scoreboard. It goes on after a mismatch, and sums them up at the end.
// +config=FILE names the settings.

module bench;
  import sealmem_pkg::*;

  localparam bit [127:0] PadKey = 128'h2b7e1516_28aed2a6_abf71588_09cf4f3c;
  localparam bit [127:0] MaskKey = 128'h603deb10_15ca71be_2b73aef0_857d7781;
  localparam bit [511:0] HashKey = 512'({9{60'h9e3779b9_7f4a7c1}}) ^ {4{PadKey}};
  localparam int MostShown = 3;

  typedef enum bit [1:0] {Data, Tags, Nodes} region_t;

  logic clk = 0, reset = 0, request = 0, done, violation, exhausted, memory_write;
  logic [20:0] data_line;
  logic [25:0] memory_line;
  logic [511:0] write_enables, write_data, read_data, memory_read_data, memory_write_data;

  mee dut (.pad_key(PadKey), .mask_key(MaskKey), .hash_key(HashKey), .*);

  chandle model, scoreboard;
  bit [511:0] memory[bit [25:0]];
  // Once an outcome differs, the design and the model have parted, and the rest of that case is skipped.
  bit has_parted;
  // The bits that the latest poke changed, and where.
  bit [511:0] poked_bits;
  region_t poked_region;
  int requests = 0, mismatches = 0, compared_lines = 0;
  int unlike_lines[3] = '{default: 0};
  bit [511:0] missed_flips[3] = '{default: 0};

  function automatic void require(int status);
    if (status != SEALMEM_OK) $fatal(1, "%s", sealmem_last_error());
  endfunction

  function automatic bit agrees(int status);
    if (status != SEALMEM_MISMATCH) require(status);
    else begin
      if (mismatches < MostShown) $display("%s", sealmem_last_error());
      mismatches++;
    end
    return status == SEALMEM_OK;
  endfunction

  function automatic bit found(string query, int unsigned start, output int unsigned operation);
    int status = sealmem_find(model, query, start, operation);
    if (status != SEALMEM_ABSENT) require(status);
    return status == SEALMEM_OK;
  endfunction

  function automatic int unsigned number(int unsigned operation, string field);
    longint unsigned value;
    require(sealmem_get_number(model, operation, field, value));
    assert (value[63:32] == 0);
    return value[31:0];
  endfunction

  function automatic bit [511:0] bytes(int unsigned operation, string field, int unsigned length);
    bit [511:0] value;
    require(sealmem_get_bytes(model, operation, field, value, length));
    return value & ~({512{1'b1}} << 8 * length);
  endfunction

  function automatic region_t region_of(bit [25:0] line);
    return line < 26'h118_0000 ? Data : line < 26'h11b_0000 ? Tags : Nodes;
  endfunction

  function automatic bit [511:0] stored(bit [25:0] line);
    // Reading an entry creates it under Verilator, which would also evaluate both sides of a `?:`.
    if (memory.exists(line) == 0) return 0;
    return memory[line];
  endfunction

  function automatic void store(bit [25:0] line, bit [511:0] content);
    memory[line] = content;
    require(sealmem_observe_write(scoreboard, 64'({line, 6'b0}), content, 64));
  endfunction

  task automatic tick();
    memory_read_data = stored(memory_line);
    #1 clk = 1;
    #1 clk = 0;
    if (memory_write) store(memory_line, memory_write_data);
  endtask

  task automatic start_case();
    memory.delete();
    require(sealmem_scoreboard_free(scoreboard));
    require(sealmem_scoreboard_new(scoreboard));
    {has_parted, poked_bits} = 0;
    reset = 1;
    tick();
    reset = 0;
  endtask

  task automatic serve(bit is_write, int expected);
    bit [26:0] address = 27'(number(SEALMEM_RECORD, "address"));
    int unsigned length = number(SEALMEM_RECORD, "length");
    int outcome;
    data_line = address[26:6];
    write_enables = is_write ? ~({512{1'b1}} << 8 * length) << 8 * address[5:0] : 0;
    if (is_write) write_data = bytes(SEALMEM_RECORD, "data_bytes", length) << 8 * address[5:0];
    require(sealmem_expect(scoreboard, model, 0));
    request = 1;
    do tick(); while (!done);
    request = 0;
    outcome = violation ? SEALMEM_VIOLATION : exhausted ? SEALMEM_EXHAUSTED : SEALMEM_OK;
    void'(agrees(sealmem_check_response(scoreboard, 0, outcome, read_data >> 8 * address[5:0], length)));
    has_parted = outcome != expected;
    if (has_parted && outcome == SEALMEM_OK && $onehot(poked_bits)) missed_flips[poked_region] |= poked_bits;
    requests++;
  endtask

  function automatic void poke();
    bit [25:0] line = 26'(number(SEALMEM_RECORD, "address") >> 6);
    bit [511:0] content = bytes(SEALMEM_RECORD, "data_bytes", 64);
    poked_bits = content ^ stored(line);
    poked_region = region_of(line);
    store(line, content);
  endfunction

  function automatic void preset();
    int unsigned at;
    for (int unsigned start = 0; found("op=transfer direction=write", start, at); start = at + 1)
      store(26'(number(at, "address") >> 6), bytes(at, "line_bytes", 64));
    for (int unsigned start = 0; found("op=root", start, at); start = at + 1)
      dut.root[number(at, "index")] = 448'(bytes(at, "line_bytes", 64));
  endfunction

  function automatic void compare_memory();
    bit [511:0] expected;
    compared_lines += memory.num();
    // The scoreboard names only the first line that differs.
    if (!agrees(sealmem_check_flushed(scoreboard, model)))
      foreach (memory[line]) begin
        require(sealmem_peek(model, 64'({line, 6'b0}), expected, 64));
        if (expected != memory[line]) unlike_lines[region_of(line)]++;
      end
    for (int node = 0; node < $size(dut.root); node++)
      if (!agrees(sealmem_check_root(model, 64'(node), 512'(dut.root[node]), 64))) unlike_lines[Nodes]++;
  endfunction

  function automatic void make_model();
    chandle settings;
    string path, line, text = "";
    int file;
    if ($value$plusargs("config=%s", path) == 0) $fatal(1, "give +config=FILE");
    file = $fopen(path, "r");
    if (file == 0) $fatal(1, "cannot open %s", path);
    while ($fgets(line, file) != 0) text = {text, line};
    $fclose(file);
    require(sealmem_config_new("sgx", settings));
    require(sealmem_config_toml(settings, text));
    // A key of AES is its bytes in order, and so this design's integer reversed.
    require(sealmem_config_key(settings, "k_enc", 512'(reversed(PadKey)), 16));
    require(sealmem_config_key(settings, "k_mac", 512'(reversed(MaskKey)), 16));
    require(sealmem_config_key(settings, "k_hash", HashKey, 64));
    require(sealmem_model_new(settings, model));
    require(sealmem_config_free(settings));
  endfunction

  function automatic bit [127:0] reversed(bit [15:0][7:0] key);
    bit [15:0][7:0] result;
    for (int i = 0; i < 16; i++) result[i] = key[15-i];
    return result;
  endfunction

  initial begin
    string kind, unreached;
    string region_names[3] = '{"data", "tags", "nodes"};
    int expected;
    make_model();
    for (expected = sealmem_suite_step(model); expected != SEALMEM_ABSENT; expected = sealmem_suite_step(model)) begin
      require(sealmem_get_text(model, SEALMEM_RECORD, "request", kind));
      if (kind == "reset") start_case();
      else if (has_parted) continue;
      else if (kind == "read" || kind == "write") serve(kind == "write", expected);
      else if (kind == "poke") poke();
      else if (kind == "preset") preset();
      else if (kind == "flush") compare_memory();
      else $fatal(1, "this bench cannot play `%s`", kind);
    end
    require(sealmem_unreached(model, unreached));
    if (unreached != "") $fatal(1, "the suite never reached:\n%s", unreached);
    $display("%0d requests and %0d stored lines; lines that differ: %0d of data, %0d of tags, %0d nodes", requests,
             compared_lines, unlike_lines[Data], unlike_lines[Tags], unlike_lines[Nodes]);
    for (int region = 0; region < 3; region++)
      if (missed_flips[region] != 0) $display("flips that it accepted in %s: %h", region_names[region], missed_flips[region]);
    if (mismatches > 0) $fatal(1, "%0d mismatches", mismatches);
    require(sealmem_model_free(model));
    $finish;
  end
endmodule
