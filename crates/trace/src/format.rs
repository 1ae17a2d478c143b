//! The catalogue of formats.

use std::fmt;

use crate::Rate;

/// A format of traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Our own.
    Sealmem,
    /// A table with named columns, as a spreadsheet or pandas saves it.
    Csv,
    /// Ramulator's memory traces.
    RamulatorDram,
    /// Ramulator's CPU traces, filtered by caches or not.
    RamulatorCpu,
    /// Ramulator 2's LoadStoreTrace.
    Ramulator2LoadStore,
    /// Ramulator 2's SimpleO3.
    Ramulator2SimpleO3,
    /// DRAMsim3.
    Dramsim3,
    /// DRAMSim2's mase dialect.
    Dramsim2Mase,
    /// DRAMSim2's k6 dialect.
    Dramsim2K6,
    /// DRAMSim2's misc dialect.
    Dramsim2Misc,
    /// USIMM.
    Usimm,
    /// USIMM's shape with decimal addresses, which forks of Ramulator 2 use.
    UsimmDecimal,
    /// NVMain, versions 0 and 1.
    Nvmain,
    /// DRAMSys's `.stl` and `.rstl`.
    DramsysStl,
    /// Valgrind's lackey.
    Lackey,
    /// Dinero's traditional format.
    DineroDin,
    /// Dinero's extended format.
    DineroXdin,
    /// Pin's two pinatrace examples.
    Pinatrace,
    /// ChampSim's binary records of 64 bytes.
    Champsim,
    /// Its records of 96 bytes, as the CloudSuite traces have.
    ChampsimCloudsuite,
    /// gem5's packet traces, from release 20.1 on.
    Gem5Proto,
    /// The same up to release 20.0, which numbered its commands differently.
    Gem5ProtoOld,
    /// gem5's packet traces, decoded to text.
    Gem5Ascii,
    /// The listing of DynamoRIO's `view` tool.
    DrMemtraceView,
    /// DynamoRIO's sample client memtrace_x86_text.
    DrMemtraceText,
    /// Its sample client memtrace_simple.
    DrMemtraceSimple,
    /// DynamoRIO's own files, as its tracer drmemtrace leaves them.
    DrMemtrace,
    /// Spike's commit log.
    Spike,
    /// gem5's debug log of its memory controller.
    Gem5MemCtrl,
    /// That of its memory.
    Gem5MemoryAccess,
    /// That of the instructions that it executes.
    Gem5Exec,
    /// The log of QEMU's plugin execlog.
    QemuExeclog,
    /// zsim, as in ramulator-pim.
    Zsim,
    /// SST's Prospero.
    Prospero,
    /// DRAMPower's transactions.
    Drampower,
    /// Courses' `r` and `w`, with bare hex.
    CourseRw,
    /// Courses' `l` and `s`.
    CourseLs,
    /// Courses' times and numbered operations.
    CourseTimed,
    /// Lines that [`Columns`](crate::Columns) describe. It is not among [`ALL`](Self::ALL), and cannot be written.
    Columns,
}

/// Where in a machine a trace was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Before the last-level cache, which has yet to filter it.
    Cpu,
    /// After the caches: every access reaches memory.
    Memory,
}

/// What [`Access::time`](crate::Access::time) means in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The trace has no times.
    None,
    /// Cycles since the start, or [ticks](crate::Trace::ticks_per_second).
    Cycles,
    /// The instructions that did not use memory since the access before.
    InstructionGaps,
    /// The instructions of its own [core](crate::Access::core) since the start, itself included.
    Instructions,
}

/// A row of the catalogue: name, shape, level and clock.
struct Entry(&'static str, &'static str, Level, Clock);

impl Format {
    /// Every format. Where several read a file alike, detection takes the first.
    pub const ALL: &[Self] = &[
        Self::Sealmem,
        Self::RamulatorDram,
        Self::RamulatorCpu,
        Self::Ramulator2LoadStore,
        Self::Ramulator2SimpleO3,
        Self::Dramsim3,
        Self::Dramsim2K6,
        Self::Dramsim2Mase,
        Self::Dramsim2Misc,
        Self::Usimm,
        Self::UsimmDecimal,
        Self::Nvmain,
        Self::DramsysStl,
        Self::Lackey,
        Self::DineroDin,
        Self::DineroXdin,
        Self::Pinatrace,
        Self::Champsim,
        Self::ChampsimCloudsuite,
        Self::Gem5Proto,
        Self::Gem5ProtoOld,
        Self::Gem5Ascii,
        Self::DrMemtraceView,
        Self::DrMemtraceText,
        Self::DrMemtraceSimple,
        Self::DrMemtrace,
        Self::Spike,
        Self::Gem5MemCtrl,
        Self::Gem5MemoryAccess,
        Self::Gem5Exec,
        Self::QemuExeclog,
        Self::Zsim,
        Self::Prospero,
        Self::Drampower,
        Self::CourseRw,
        Self::CourseLs,
        Self::CourseTimed,
        Self::Csv,
    ];

    /// The format of that name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.name().eq_ignore_ascii_case(name))
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.entry().0
    }

    /// The shape of a record, for people.
    pub fn shape(self) -> &'static str {
        self.entry().1
    }

    /// The level of its traces, unless a file shows otherwise.
    pub fn level(self) -> Level {
        self.entry().2
    }

    /// The clock of its traces, unless a file shows otherwise.
    pub fn clock(self) -> Clock {
        self.entry().3
    }

    /// Whether its files are not text.
    pub fn is_binary(self) -> bool {
        matches!(
            self,
            Self::Champsim
                | Self::ChampsimCloudsuite
                | Self::Gem5Proto
                | Self::Gem5ProtoOld
                | Self::DrMemtrace
        )
    }

    /// The clock that its time stamps count, unless a file says otherwise. With none they are cycles of the core.
    pub fn rate(self) -> Option<Rate> {
        match self {
            // These count the memory's clock, which a file does not give. This is DDR4-2400's.
            Self::Dramsim3 | Self::Dramsim2Mase | Self::Dramsim2K6 | Self::Drampower => {
                Some(Rate::from_megahertz(1200))
            }
            // The commonest `clkMhz` of DRAMSys's trace players.
            Self::DramsysStl => Some(Rate::from_megahertz(200)),
            // The commonest `CPUFreq` of NVMain's configurations, and Prospero's default.
            Self::Nvmain | Self::Prospero => Some(Rate::from_megahertz(2000)),
            Self::Gem5Proto
            | Self::Gem5ProtoOld
            | Self::Gem5Ascii
            | Self::Gem5MemCtrl
            | Self::Gem5MemoryAccess
            | Self::Gem5Exec => Some(Rate::PICOSECONDS),
            _ => None,
        }
    }

    /// Whether its records stand among a simulator's other output.
    pub(crate) fn is_log(self) -> bool {
        matches!(
            self,
            Self::Spike
                | Self::Gem5MemCtrl
                | Self::Gem5MemoryAccess
                | Self::Gem5Exec
                | Self::QemuExeclog
        )
    }

    /// Whether its files are made to go straight into a model of memory. Some are recordings of a bus, whose
    /// uncached accesses look like a CPU's.
    pub(crate) fn is_memory_level_by_design(self) -> bool {
        matches!(
            self,
            Self::Dramsim3
                | Self::Dramsim2Mase
                | Self::Dramsim2K6
                | Self::Dramsim2Misc
                | Self::Nvmain
                | Self::DramsysStl
                | Self::Drampower
                | Self::CourseTimed
        )
    }

    fn entry(self) -> Entry {
        use Clock::{Cycles, InstructionGaps as Gaps, None};
        use Level::{Cpu, Memory};
        match self {
            Self::Sealmem => Entry("sealmem", "R|W|F ADDRESS [SIZE [DATA]]", Memory, None),
            Self::Csv => Entry("csv", "a row under the columns op and address", Memory, None),
            Self::RamulatorDram => Entry("ramulator-dram", "HEXADDRESS [R|W]", Memory, None),
            Self::RamulatorCpu => {
                Entry("ramulator-cpu", "GAP ADDRESS [WRITEBACK|R|W]", Memory, Gaps)
            }
            Self::Ramulator2LoadStore => {
                Entry("ramulator2-loadstore", "LD|ST ADDRESS", Memory, None)
            }
            Self::Ramulator2SimpleO3 => {
                Entry("ramulator2-simpleo3", "GAP LOAD [WRITEBACK], all decimal", Cpu, Gaps)
            }
            Self::Dramsim3 => Entry("dramsim3", "HEXADDRESS READ|WRITE CYCLE", Memory, Cycles),
            Self::Dramsim2Mase => {
                Entry("dramsim2-mase", "HEXADDRESS READ|WRITE|IFETCH CYCLE", Memory, Cycles)
            }
            Self::Dramsim2K6 => {
                Entry("dramsim2-k6", "HEXADDRESS P_MEM_RD|P_MEM_WR|P_FETCH CYCLE", Memory, Cycles)
            }
            Self::Dramsim2Misc => {
                Entry("dramsim2-misc", "HEXADDRESS read|write [DATA]", Memory, None)
            }
            Self::Usimm => Entry("usimm", "GAP R|W HEXADDRESS [PC]", Memory, Gaps),
            Self::UsimmDecimal => {
                Entry("usimm-decimal", "GAP R|W ADDRESS, all decimal", Memory, Gaps)
            }
            Self::Nvmain => {
                Entry("nvmain", "CYCLE R|W HEXADDRESS DATA [OLDDATA] THREAD", Memory, Cycles)
            }
            Self::DramsysStl => Entry(
                "dramsys-stl",
                "CYCLE: [(LENGTH)] read|write HEXADDRESS [DATA]",
                Memory,
                Cycles,
            ),
            Self::Lackey => Entry("lackey", "I|L|S|M HEXADDRESS,SIZE", Cpu, None),
            Self::DineroDin => Entry("dinero-din", "0|1|2|3|4|5 HEXADDRESS", Cpu, None),
            Self::DineroXdin => Entry("dinero-xdin", "r|w|i|m|c|v HEXADDRESS HEXSIZE", Cpu, None),
            Self::Pinatrace => Entry("pinatrace", "PC: R|W HEXADDRESS [SIZE [VALUE]]", Cpu, None),
            Self::Champsim => Entry("champsim", "64 bytes for each instruction", Cpu, None),
            Self::ChampsimCloudsuite => {
                Entry("champsim-cloudsuite", "96 bytes for each instruction", Cpu, None)
            }
            Self::Gem5Proto => {
                Entry("gem5-proto", "protobuf packets of gem5 20.1 or later", Memory, Cycles)
            }
            Self::Gem5ProtoOld => {
                Entry("gem5-proto-old", "protobuf packets of gem5 20.0 or earlier", Memory, Cycles)
            }
            Self::Gem5Ascii => Entry(
                "gem5-ascii",
                "[ID,]r|w|u,ADDRESS,SIZE,[FLAGS,]TICK[,PC], all decimal",
                Memory,
                Cycles,
            ),
            Self::DrMemtraceView => Entry(
                "drmemtrace-view",
                "N N: THREAD read|write|ifetch SIZE byte(s) @ HEXADDRESS",
                Cpu,
                None,
            ),
            Self::DrMemtraceText => Entry("dr-memtrace-text", "PC,r|w,SIZE,HEXADDRESS", Cpu, None),
            Self::DrMemtraceSimple => {
                Entry("dr-memtrace-simple", "HEXADDRESS: SIZE, r|w|OPCODE", Cpu, None)
            }
            Self::DrMemtrace => {
                Entry("drmemtrace", "12 bytes for each entry, or a folder of such files", Cpu, None)
            }
            Self::Spike => Entry(
                "spike",
                "core N: PRIV 0xPC (0xBITS) ... [mem 0xADDRESS [0xVALUE]]",
                Cpu,
                None,
            ),
            Self::Gem5MemCtrl => Entry(
                "gem5-memctrl",
                "TICK: OBJECT: recvTimingReq: request COMMAND addr ADDRESS size N",
                Memory,
                Cycles,
            ),
            Self::Gem5MemoryAccess => Entry(
                "gem5-memoryaccess",
                "TICK: global: Read|Write|IFetch from WHO of size N on address ADDRESS",
                Memory,
                Cycles,
            ),
            Self::Gem5Exec => Entry(
                "gem5-exec",
                "TICK: CPU: T0 : PC : ASSEMBLY : CLASS : A=0xADDRESS",
                Cpu,
                Cycles,
            ),
            Self::QemuExeclog => Entry(
                "qemu-execlog",
                "VCPU, 0xPC, 0xOPCODE, \"ASSEMBLY\"[, load|store, 0xADDRESS]",
                Cpu,
                None,
            ),
            Self::Zsim => Entry(
                "zsim",
                "THREAD CORE GAP L|S|P|I LINE, or ADDRESS SIZE; all decimal",
                Memory,
                Gaps,
            ),
            Self::Prospero => Entry("prospero", "CYCLE R|W ADDRESS SIZE, all decimal", Cpu, Cycles),
            Self::Drampower => Entry("drampower", "DELTA,READ|WRITE,HEXADDRESS", Memory, Cycles),
            Self::CourseRw => Entry("course-rw", "r|w HEXADDRESS", Cpu, None),
            Self::CourseLs => Entry("course-ls", "l|s HEXADDRESS [N]", Cpu, None),
            Self::CourseTimed => Entry("course-timed", "CYCLE 0|1|2 HEXADDRESS", Memory, Cycles),
            Self::Columns => Entry("columns", "what --columns says", Memory, None),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "CPU-level",
            Self::Memory => "memory-level",
        })
    }
}
