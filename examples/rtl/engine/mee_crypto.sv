// The MEE's pad and tag, wired as in examples/openmpe.toml: an integer enters and leaves AES with its most
// significant byte first, and a tag's nonce is the line's first counter block.

package mee_crypto;
  typedef logic [15:0][7:0] block_t;

  // FIPS 197's S-box. Its first entry is the most significant byte.
  localparam logic [255:0][7:0] SBox = {
    256'h637c777bf26b6fc5_3001672bfed7ab76_ca82c97dfa5947f0_add4a2af9ca472c0,
    256'hb7fd9326363ff7cc_34a5e5f171d83115_04c723c31896059a_071280e2eb27b275,
    256'h09832c1a1b6e5aa0_523bd6b329e32f84_53d100ed20fcb15b_6acbbe394a4c58cf,
    256'hd0efaafb434d3385_45f9027f503c9fa8_51a3408f929d38f5_bcb6da2110fff3d2,
    256'hcd0c13ec5f974417_c4a77e3d645d1973_60814fdc222a9088_46eeb814de5e0bdb,
    256'he0323a0a4906245c_c2d3ac629195e479_e7c8376d8dd54ea9_6c56f4ea657aae08,
    256'hba78252e1ca6b4c6_e8dd741f4bbd8b8a_703eb5664803f60e_613557b986c11d9e,
    256'he1f8981169d98e94_9b1e87e9ce5528df_8ca1890dbfe64268_41992d0fb054bb16
  };

  function automatic logic [7:0] substitute(logic [7:0] value);
    return SBox[~value];
  endfunction

  function automatic logic [7:0] double(logic [7:0] value);
    return {value[6:0], 1'b0} ^ (value[7] ? 8'h1b : 8'h00);
  endfunction

  function automatic block_t next_round_key(block_t key, logic [7:0] round_constant);
    logic [3:0][31:0] words = key;
    words[3] ^= {substitute(key[2]) ^ round_constant, substitute(key[1]), substitute(key[0]), substitute(key[3])};
    for (int word = 2; word >= 0; word--) words[word] ^= words[word+1];
    return words;
  endfunction

  // AES-128. Row r of column c is byte 15 - (4c + r).
  function automatic block_t aes(block_t key, block_t plaintext);
    block_t state = plaintext ^ key, shifted;
    logic [7:0] round_constant = 1;
    for (int round = 1; round <= 10; round++) begin
      for (int i = 0; i < 16; i++) shifted[15-i] = substitute(state[15-(i+4*(i%4))%16]);
      state = shifted;
      if (round < 10) begin
        for (int i = 0; i < 16; i++) begin
          int top = 15 - i / 4 * 4;
          state[15-i] = double(shifted[15-i] ^ shifted[top-(i+1)%4]) ^ shifted[top-(i+1)%4] ^
              shifted[top-(i+2)%4] ^ shifted[top-(i+3)%4];
        end
      end
      key = next_round_key(key, round_constant);
      round_constant = double(round_constant);
      state ^= key;
    end
    return state;
  endfunction

  // The product in GF(2^64), modulo x^64 + x^4 + x^3 + x + 1.
  function automatic logic [63:0] multiply(logic [63:0] a, logic [63:0] b);
    logic [63:0] product = 0;
    for (int i = 0; i < 64; i++) begin
      if (b[i]) product ^= a;
      a = {a[62:0], 1'b0} ^ (a[63] ? 64'h1b : 64'h0);
    end
    return product;
  endfunction

  function automatic logic [511:0] pad(block_t key, logic [25:0] line, logic [55:0] counter);
    logic [3:0][127:0] blocks;
    for (int i = 0; i < 4; i++) blocks[i] = aes(key, 128'({line, 2'(i), counter}));
    return blocks;
  endfunction

  function automatic logic [55:0] tag(block_t key, logic [7:0][63:0] hash_key, logic [25:0] line,
                                      logic [55:0] counter, logic [7:0][63:0] message);
    logic [55:0] sum = 56'(aes(key, 128'({line, 2'b0, counter})));
    for (int word = 0; word < 8; word++) sum ^= 56'(multiply(message[word], hash_key[word]));
    return sum;
  endfunction
endpackage
