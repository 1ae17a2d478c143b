//! Streaming a text trace.

use std::collections::VecDeque;

use crate::blocks::{Blocks, StreamFault};
use crate::detect::{Choice, Detector, malformed};
use crate::evidence::level;
use crate::grammar::Parser;
use crate::preamble::Preamble;
use crate::source::{Description, Source};
use crate::unpack::{Stream, read_failure};
use crate::{Chunk, Error, ErrorKind, Format, Rate, Syntax, foreign};

/// Detection judges this many blocks: half a MiB.
const SAMPLE_BLOCKS: usize = 8;

pub(crate) struct TextSource {
    format: Format,
    parser: Box<dyn Parser>,
    blocks: Blocks,
    /// The blocks that were read for detection and are not parsed yet.
    sampled: VecDeque<Vec<u8>>,
    block: Vec<u8>,
    lines: u64,
    records: u64,
}

impl TextSource {
    pub(crate) fn open(
        name: &str,
        stream: Stream,
        syntax: &Syntax,
    ) -> Result<(Self, Description), Error> {
        let mut blocks = Blocks::new(Box::new(sealmem_files::decode_text(stream)));
        let (preamble, sampled) = read_start(&mut blocks, syntax)?;
        let sample = sampled.concat();
        let detector = Detector::new(name, &preamble, &sample);
        if sample.is_empty() {
            let cause = blocks.take_fault().map(|cause| stream_error(cause, preamble.lines, 0));
            return Err(cause.unwrap_or_else(|| detector.no_records(syntax)));
        }
        let Choice { reading, accesses, level_assumption } = detector.choose(syntax)?;
        let format = reading.format;
        let mut description = Description {
            format: Some(format),
            level: reading.level,
            clock: reading.clock,
            ticks_per_second: reading.rate.map(Rate::hertz),
            assumptions: reading.assumptions,
            warnings: preamble.warnings(format).chain(reading.warnings).collect(),
            ..Description::default()
        };
        // Our own header states the level, and so does the choice of `ramulator-cpu` over `ramulator2-simpleo3`.
        let is_level_stated = preamble.declared == Some(Format::Sealmem)
            || *syntax == Syntax::Format(Format::RamulatorCpu);
        level::infer(&mut description, accesses.accesses(), is_level_stated);
        if description.level == reading.level {
            description.assumptions.extend(level_assumption);
        }
        let source = Self {
            format,
            parser: reading.parser,
            blocks,
            sampled: sampled.into(),
            block: Vec::new(),
            lines: preamble.lines,
            records: 0,
        };
        Ok((source, description))
    }

    fn next_block(&mut self) -> bool {
        match self.sampled.pop_front() {
            Some(block) => self.block = block,
            None => return self.blocks.next(&mut self.block),
        }
        true
    }
}

impl Source for TextSource {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        while chunk.accesses.is_empty() {
            if !self.next_block() {
                if let Some(cause) = self.blocks.take_fault() {
                    return Err(stream_error(cause, self.lines, self.records));
                }
                self.parser.finish(self.lines).map_err(|fault| malformed(self.format, fault))?;
                return if self.records == 0 { Err(Error::empty()) } else { Ok(()) };
            }
            let parsed = self.parser.parse(&self.block, &mut self.lines, chunk);
            parsed.map_err(|fault| malformed(self.format, fault))?;
        }
        self.records += (chunk.accesses.len() - chunk.continuations) as u64;
        Ok(())
    }
}

/// The preamble, and the first blocks after it.
fn read_start(blocks: &mut Blocks, syntax: &Syntax) -> Result<(Preamble, Vec<Vec<u8>>), Error> {
    let mut preamble = Preamble::default();
    let mut sampled = Vec::new();
    let mut block = Vec::new();
    let mut has_block = blocks.next(&mut block);
    foreign::check_start(&[&block, blocks.remainder()].concat())?;
    while has_block {
        if sampled.is_empty() {
            preamble.consume(&mut block, syntax)?;
        }
        if !block.is_empty() {
            sampled.push(std::mem::take(&mut block));
        }
        has_block = sampled.len() < SAMPLE_BLOCKS && blocks.next(&mut block);
    }
    Ok((preamble, sampled))
}

fn stream_error(cause: StreamFault, lines: u64, records: u64) -> Error {
    match cause {
        StreamFault::LongLine => {
            let message =
                "the line is longer than the limit of 64 KiB; put one record on each line";
            Error::new(ErrorKind::Malformed, message).at_line(lines + 1)
        }
        StreamFault::Read(error) => read_failure(&error, records),
    }
}
