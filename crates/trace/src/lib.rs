//! Memory traces: reading other tools' formats, converting between them, generating workloads, and
//! the CPU cache and page map that stand between a program and its memory.
//!
//! ```
//! use sealmem_trace::{Chunk, Format, Kind, Trace};
//!
//! let text = "LD 0x40\nST 0x80\n";
//! let mut trace = Trace::from_reader("example", text.as_bytes(), None)?;
//! assert_eq!(trace.format(), Some(Format::Ramulator2LoadStore));
//!
//! let mut chunk = Chunk::new();
//! let mut seen = Vec::new();
//! while trace.fill(&mut chunk)? {
//!     seen.extend(chunk.accesses().iter().map(|access| (access.kind(), access.address())));
//! }
//! assert_eq!(seen, [(Kind::Read, 0x40), (Kind::Write, 0x80)]);
//! # Ok::<(), sealmem_trace::Error>(())
//! ```
//!
//! A trace is streamed in constant memory. Compression, text encoding and format are recognised
//! from the content. A file that makes sense in no format, or could mean two different things, is refused, and
//! [`Columns`] can then say what its lines hold.

#![forbid(unsafe_code)]

mod access;
mod arrays;
mod binary;
mod blocks;
mod cache;
mod columns;
mod cores;
mod cursor;
mod detect;
mod error;
mod evidence;
mod filtered;
mod foreign;
mod format;
mod gem5_commands;
mod generated;
mod grammar;
mod numbers;
mod page_map;
mod preamble;
mod source;
mod spool;
mod stats;
mod text;
mod time;
mod trace;
mod unpack;
mod window;
mod workload;
mod writer;

pub use access::{Access, Chunk, Kind, Piece};
pub use arrays::Arrays;
pub use binary::dynamorio::thread_files;
pub use cache::{Cache, CacheOutcome, WriteBack};
pub use columns::{Columns, Syntax};
pub use cores::Sharing;
pub use error::{Error, ErrorKind, SetupError};
pub use format::{Clock, Format, Level};
pub use page_map::{MapError, Mapping, PageMap};
pub use spool::Spool;
pub use stats::Stats;
pub use time::Rate;
pub use trace::Trace;
pub use workload::{Pattern, Workload};
pub use writer::{STEP_COLUMNS, Writer};

const LINE_BYTES: u64 = 64;
const PAGE_BYTES: u64 = 4096;
