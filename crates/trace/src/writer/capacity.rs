//! What each format can hold.

use crate::Format::{self, *};
use crate::{Clock, Level};

/// What a format can say of an access, beyond its address and direction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    pub(super) fetches: bool,
    pub(super) flushes: bool,
    pub(super) sizes: bool,
    pub(super) data: bool,
    pub(super) stamps: bool,
    pub(super) gaps: bool,
}

impl Capacity {
    /// For a trace of `level`.
    pub(super) fn of(format: Format, level: Level) -> Self {
        let has_fetches_and_sizes = format == Zsim && level == Level::Cpu
            || matches!(
                format,
                Csv | Lackey
                    | DineroXdin
                    | Gem5Proto
                    | Gem5ProtoOld
                    | Gem5MemoryAccess
                    | DrMemtrace
                    | DrMemtraceView
                    | DrMemtraceSimple
            );
        Self {
            fetches: has_fetches_and_sizes
                || matches!(
                    format,
                    Dramsim2Mase
                        | Dramsim2K6
                        | DineroDin
                        | Champsim
                        | ChampsimCloudsuite
                        | Spike
                        | QemuExeclog
                        | Gem5Exec
                        | CourseTimed
                ),
            flushes: matches!(format, Sealmem | Csv | DrMemtrace),
            sizes: has_fetches_and_sizes
                || matches!(
                    format,
                    Sealmem
                        | DramsysStl
                        | Pinatrace
                        | Gem5Ascii
                        | Gem5MemCtrl
                        | DrMemtraceText
                        | Prospero
                ),
            data: matches!(format, Sealmem | Csv | DramsysStl | Nvmain),
            stamps: format == Csv || format.clock() == Clock::Cycles,
            gaps: format == Csv || format.clock() == Clock::InstructionGaps,
        }
    }
}
