//! Reading a trace whole, in a form that is easy to write down.

use std::io::Cursor;

use sealmem_trace::{Chunk, Error, Format, Kind, Trace};

pub(crate) fn open(bytes: impl AsRef<[u8]>, format: Option<Format>) -> Result<Trace, Error> {
    Trace::from_reader("input", Cursor::new(bytes.as_ref().to_vec()), format)
}

/// Each access as its letter and hex address, then `+size`, `=data` and `@time` if it has them.
pub(crate) fn drain(mut trace: Trace) -> Result<String, Error> {
    let mut chunk = Chunk::new();
    let mut words = Vec::new();
    while trace.fill(&mut chunk)? {
        for access in chunk.accesses() {
            let letter = match access.kind() {
                Kind::Read => 'R',
                Kind::Write => 'W',
                Kind::Fetch => 'I',
                Kind::Flush => 'F',
                _ => 'O',
            };
            let size = access.size().map(|size| format!("+{size}"));
            let data = chunk.data(access).map(|data| format!("={}", hex::encode(data)));
            let time = (access.time() > 0).then(|| format!("@{}", access.time()));
            let extras: String = [size, data, time].into_iter().flatten().collect();
            words.push(format!("{letter}{:x}{extras}", access.address()));
        }
    }
    Ok(words.join(" "))
}

/// The detected format and the accesses.
pub(crate) fn read(bytes: impl AsRef<[u8]>) -> (Format, String) {
    let whole = |trace: Trace| Ok((trace.format().unwrap(), drain(trace)?));
    open(&bytes, None).and_then(whole).unwrap_or_else(|error| {
        panic!("{error}\nfrom {:.200}", bytes.as_ref().escape_ascii().to_string())
    })
}

pub(crate) fn refusal(bytes: impl AsRef<[u8]>, format: Option<Format>) -> Error {
    open(bytes, format).and_then(drain).unwrap_err()
}

#[track_caller]
pub(crate) fn assert_mentions(error: &Error, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

/// A sample of each format, with unequal reads and writes, and what it means.
pub(crate) fn samples() -> Vec<(Format, String, String)> {
    use Format::*;
    let line: String = (0..64).map(|byte| format!("{byte:02x}")).collect();
    let zeros = |bytes: usize| "00".repeat(bytes);
    // It takes many addresses to show that they are not hex.
    let prospero: (String, Vec<_>) = (1..10u64)
        .map(|at| (at, if at % 3 == 0 { 'W' } else { 'R' }, 0x7ffc_0000_0000 + at * 0x9e37_79b8))
        .map(|(at, op, address)| {
            (format!("{at}0 {op} {address} 8\n"), format!("{op}{address:x}+8@{at}0"))
        })
        .unzip();
    let prospero = (prospero.0, prospero.1.join(" "));
    let fixed = [
        (Sealmem, "R 64\nW 0x80 2 a1b2\nF 0x80\nR 0xc0 16\n", "R40 W80+2=a1b2 F80 Rc0+16"),
        (Csv, "op,address,size\nR,64,\nwrite,0x80,8\nR,192,4\n", "R40 W80+8 Rc0+4"),
        (RamulatorDram, "0x40 R\n7f00 W\nc0\n", "R40 W7f00 Rc0"),
        (RamulatorCpu, "12 64\n0 128 192\n", "R40@12 R80 Wc0"),
        (RamulatorCpu, "12 0x40 R\n0 128 W\n3 0100\n", "R40@12 W80 R40@3"),
        (Ramulator2LoadStore, "LD 0x40\nLD 128\nST 0Xc0\n", "R40 R80 Wc0"),
        (Dramsim3, "0x40 READ 1\n1f40 write   9\n0x80 R 10\n", "R40@1 W1f40@9 R80@10"),
        (Dramsim2Mase, "0x40 IFETCH  1\n0x80 WRITE 2\n0xC0 WRITE 3\n", "I40@1 W80@2 Wc0@3"),
        (
            Dramsim2K6,
            "0x40 P_MEM_RD 1\n0x80 P_LOCK_WR 2\n0x0 BOFF 3\n0xc0 P_LOCK_RD 1,004.5 ns\n",
            "R40@1 W80@2 O0@3 Rc0@10045",
        ),
        (Usimm, "35 R 0x40 0x401a2c\n0 W 0x80\n2 R c0 401a30 7\n", "R40@35 W80 Rc0@2"),
        (
            Nvmain,
            "1 R 0x44 0x00000000 0\n5 W 0x80 0x00000000 0\n5 R 0xc0 0x0 1\n",
            "R44@1 W80@5 Rc0@5",
        ),
        (
            DramsysStl,
            "5:\tread\t0x40\n9: (4) write 0x80 0x0a0b0c0d\n10: (2) write c0 0xffff0102\n",
            "R40@5 W80+4=0d0c0b0a@9 Wc0+2=0201@10",
        ),
        (
            Lackey,
            "==7== Lackey\nI  00108a10,4\n L 1fff000b48,8\n--7-- warning\n M 0010c040,4\n==7== \n",
            "I108a10+4 R1fff000b48+8 R10c040+4 W10c040+4",
        ),
        (DineroDin, "2 400a10\n1 7ffe1b48 a comment\n4 0\n1 43\n", "I400a10 W7ffe1b48 F0 W43"),
        (
            DineroXdin,
            "i 400a10 4\nw 0x7ffe1b40 10\nv 0 0\nm 40 4\n",
            "I400a10+4 W7ffe1b40+16 O0 R40+4",
        ),
        (
            Pinatrace,
            "0x401b2c: R 0x40\n0x401b30: W (nil)\n0x4: R 0x80; TID: 3\n#eof\n",
            "R40 W0 R80",
        ),
        (
            Pinatrace,
            "#\n# Memory Access Trace\n#\n0x4: W   0x40  2   0x2a\n0x8: W 0x80 16 0x1234\n0xc: R 0xc0  4\n",
            "W40+2=2a00 W80+16 Rc0+4",
        ),
        (
            Gem5Ascii,
            "r,4160,64,1500\nw, 128, 8, 2000\nr,0,4,2001\n",
            "R1040+64@1500 W80+8@2000 R0+4@2001",
        ),
        (
            Gem5Ascii,
            "3,w,64,64,0,5\n3,u,128,64,0,6\n3,r,192,64,256,7,4096\n",
            "W40+64@5 O80@6 Ic0+64@7",
        ),
        (
            DrMemtraceView,
            "Output format:\n<--record#-> <--instr#->: <Wrkld.Tid> <record details>\n--------\n \
             1 0: W0.T55 <marker: version 6>\n \
             2 1: W0.T55 ifetch 8 byte(s) @ 0x0000000000401200 48 8d 34 25 00 20 40 lea\n \
             2 1: W0.T55            00\n \
             3 1: W0.T55 read   8 byte(s) @ 0x00007ffc00001040 by PC 0x0000000000401200\n \
             4 1: W0.T55 pref-r-L1 1 byte(s) @ 0x80 by PC 0x401200\n \
             5 1: W0.T55 dflush 64 byte(s) @ 0xc0 by PC 0x401200\n",
            "I401200+8 R7ffc00001040+8 O80 Fc0",
        ),
        (
            DrMemtraceView,
            "9: T55 write 4 byte(s) @ 0x40 by PC 0x10\n10 4: 55 <thread 55 exited>\n",
            "W40+4",
        ),
        (
            DrMemtraceView,
            "T55   read  8 byte(s) @ 0x40\n<...>\nT55  0x0000000000467c4f  0f 05  syscall\n",
            "R40+8 I467c4f",
        ),
        (
            DrMemtraceText,
            "Format: <instr address>,<(r)ead/(w)rite>,<data size>,<data address>\n\
             0x401200,r,8,0x7ffc00001040\n0x401203,w,4,0x601080\n0x401207,w,16,0x80\n",
            "R7ffc00001040+8 W601080+4 W80+16",
        ),
        (DrMemtraceText, "0x401200,w,8,0x1040\n", "W1040+8"),
        (
            DrMemtraceSimple,
            "0x401200:  3, rep movs\n0x1040:  8, r\n0x1080: 16, w\n",
            "I401200+3 R1040+8 W1080+16",
        ),
        (Zsim, "0 0 5 L 4097\n0 0 2 S 4098\n0 0 0 L 4100\n", "R40040@5 W40080@2 R40100"),
        (Prospero, &prospero.0, &prospero.1),
        (Drampower, "35,READ,0x40\n5,WRITE,0x80\n1,READ,0xc0\n", "R40@35 W80@40 Rc0@41"),
        (CourseRw, "r 4003a174\nw 4003a178\nr 10\n", "R4003a174 W4003a178 R10"),
        (CourseLs, "l 0x1fff0348 10\ns 0x40 3\nl 0x80 1\n", "R1fff0348 W40 R80"),
        (CourseTimed, "30 2 0x01FF97000\n31 1 0x40\n45 0 0x80\n", "I1ff97000@30 W40@31 R80@45"),
    ];
    let mut samples: Vec<_> = fixed
        .iter()
        .map(|(format, text, meaning)| (*format, text.to_string(), meaning.to_string()))
        .collect();
    samples.extend([
        (Nvmain, format!("NVMV1\n4 W 0x80 {line} {} 0\n", zeros(64)), format!("W80={line}@4")),
        (Nvmain, format!("4 W 0x84 {line} 0\n"), format!("W84={line}@4")),
        (
            Dramsim2Misc,
            "0x40 read\n0x80 write 0102030405060708ab\n0xc0 read\n".to_owned(),
            format!("R40 W80=0807060504030201ab{} Rc0", zeros(55)),
        ),
    ]);
    samples
}
