//! A stream of accesses, wherever it comes from.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::generated::Generated;
use crate::source::{Description, Source};
use crate::text::TextSource;
use crate::{
    Access, Chunk, Clock, Error, ErrorKind, Format, Level, Sharing, Syntax, binary, thread_files,
    unpack,
};

/// A trace that is read once, from first access to last, in constant memory.
pub struct Trace {
    name: String,
    pub(crate) description: Description,
    source: Box<dyn Source>,
    /// The first error. It waits until the accesses before it have been handed over, and is
    /// returned from then on.
    failure: Option<Error>,
}

impl Trace {
    /// Opens the file at `path`, or the [threads](Self::from_threads) in a folder of DynamoRIO's. `syntax` is
    /// `None` to have the format detected, or else a format in `Some`, or [`Columns`](crate::Columns).
    ///
    /// # Errors
    /// If it cannot be opened, is empty, starts with something that is not a trace of that format,
    /// or fits two formats that disagree.
    pub fn open(path: impl AsRef<Path>, syntax: impl Into<Syntax>) -> Result<Self, Error> {
        let open = |path: &Path| {
            let name = path.display().to_string();
            match File::open(path) {
                Ok(file) => Ok((name, file)),
                Err(error) => {
                    Err(Error::new(ErrorKind::Open, format!("cannot open it: {error}"))
                        .in_file(&name))
                }
            }
        };
        let path = path.as_ref();
        if path.is_dir() {
            let threads =
                thread_files(path).iter().map(|thread| open(thread)).collect::<Result<_, _>>()?;
            return Self::from_threads(&path.display().to_string(), threads, syntax);
        }
        let (name, file) = open(path)?;
        Self::from_reader(&name, file, syntax)
    }

    /// As [`open`](Self::open), from a pipe or any other reader. Errors call it `name`.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_reader(
        name: &str,
        reader: impl Read + Send + 'static,
        syntax: impl Into<Syntax>,
    ) -> Result<Self, Error> {
        let syntax = syntax.into();
        let open = || {
            let stream = unpack::decompress(reader);
            let (start, stream) = unpack::look_ahead(stream, binary::SAMPLE_BYTES);
            if let Some(format) = binary::format_of(&start, &syntax)? {
                return binary::open(name, format, &start, stream);
            }
            let (source, description) = TextSource::open(name, stream, &syntax)?;
            Ok((Box::new(source), description))
        };
        let (source, description) = open().map_err(|error| error.in_file(name))?;
        Ok(Self::new(name, description, source))
    }

    /// The [files](thread_files) of a DynamoRIO recording's threads, each with its name, as one core. They take
    /// turns by their timestamps.
    ///
    /// # Errors
    /// If there are none, one is not DynamoRIO's, or `syntax` names another format.
    pub fn from_threads<R: Read + Send + 'static>(
        name: &str,
        threads: Vec<(String, R)>,
        syntax: impl Into<Syntax>,
    ) -> Result<Self, Error> {
        let is_other_format =
            !matches!(syntax.into(), Syntax::Detected | Syntax::Format(Format::DrMemtrace));
        if threads.is_empty() || is_other_format {
            let problem = "a folder is a trace only if it holds DynamoRIO's files drmemtrace.*.trace*, in the format \
                           drmemtrace; name a file, or give the folder to `sealmem sweep`";
            return Err(Error::new(ErrorKind::Open, problem).in_file(name));
        }
        let (source, description) = binary::open_threads(threads)?;
        Ok(Self::new(name, description, source))
    }

    /// A trace of the caller's own accesses.
    ///
    /// ```
    /// use sealmem_trace::{Access, Kind, Level, Stats, Trace};
    ///
    /// let column = (0..1000).map(|row| Access::new(Kind::Write, row * 8192));
    /// let stats = Stats::of(&mut Trace::from_accesses("column", Level::Cpu, column))?;
    /// assert_eq!(stats.distinct_lines, 1000);
    /// # Ok::<(), sealmem_trace::Error>(())
    /// ```
    pub fn from_accesses(
        name: &str,
        level: Level,
        accesses: impl IntoIterator<Item = Access, IntoIter: Send + 'static>,
    ) -> Self {
        Self::from_source(name, level, Generated::new(accesses.into_iter()))
    }

    pub(crate) fn from_source(name: &str, level: Level, source: impl Source + 'static) -> Self {
        Self::new(name, Description { level, ..Description::default() }, Box::new(source))
    }

    pub(crate) fn new(name: &str, description: Description, source: Box<dyn Source>) -> Self {
        Self { name: name.to_owned(), description, source, failure: None }
    }

    /// Replaces `chunk` with the next accesses, and says whether there were any.
    ///
    /// # Errors
    /// At a line that is not a record, or where the stream breaks off, after every access before it.
    pub fn fill(&mut self, chunk: &mut Chunk) -> Result<bool, Error> {
        self.fill_with(chunk, |source, chunk| source.fill(chunk))
    }

    /// As [`fill`](Self::fill), with the next accesses of one of its [cores](Self::from_cores) alone. This is
    /// for a caller that decides whose turn it is.
    ///
    /// # Errors
    /// As for [`fill`](Self::fill).
    pub fn fill_core(&mut self, core: usize, chunk: &mut Chunk) -> Result<bool, Error> {
        self.fill_with(chunk, |source, chunk| source.fill_core(core, chunk))
    }

    fn fill_with(
        &mut self,
        chunk: &mut Chunk,
        fill: impl FnOnce(&mut dyn Source, &mut Chunk) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        chunk.clear();
        if self.failure.is_none() {
            self.failure =
                fill(&mut *self.source, chunk).err().map(|error| error.in_file(&self.name));
            keep_new(&mut self.description.warnings, &mut chunk.warnings);
            keep_new(&mut self.description.assumptions, &mut chunk.assumptions);
        }
        match &self.failure {
            Some(error) if chunk.accesses.is_empty() => Err(error.clone()),
            _ => Ok(!chunk.accesses.is_empty()),
        }
    }

    /// What errors and reports call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that one of its accesses came from, with the line or the record.
    pub fn place_of(&self, access: &Access) -> String {
        let core = self.description.cores.get(access.core());
        let (name, format) =
            core.map_or((&self.name, self.format()), |(name, format)| (name, *format));
        let unit = if format.is_some_and(Format::is_binary) { "record" } else { "line" };
        access
            .source_line()
            .map_or_else(|| name.clone(), |number| format!("{name}, {unit} {number}"))
    }

    /// How many traces it [interleaves](Self::from_cores), or 1.
    pub fn core_count(&self) -> usize {
        self.description.cores.len().max(1)
    }

    /// Whether its cores share their addresses.
    pub fn sharing(&self) -> Sharing {
        self.description.sharing
    }

    /// Its format, unless it is generated or its cores have different ones.
    pub fn format(&self) -> Option<Format> {
        self.description.format
    }

    /// The name of its format; or `generated`; or `mixed`, if its cores have different ones.
    pub fn format_name(&self) -> &'static str {
        let has_files = self.description.cores.iter().any(|(_, format)| format.is_some());
        self.format().map_or(if has_files { "mixed" } else { "generated" }, Format::name)
    }

    /// Whether a cache has yet to filter it.
    pub fn level(&self) -> Level {
        self.description.level
    }

    /// What the times of its accesses mean.
    pub fn clock(&self) -> Clock {
        self.description.clock
    }

    /// How many of its time stamps make a second, unless they are cycles of the core.
    pub fn ticks_per_second(&self) -> Option<u64> {
        self.description.ticks_per_second
    }

    /// What had to be assumed to read it, in sentences for a report. More may come as it is read.
    pub fn assumptions(&self) -> &[String] {
        &self.description.assumptions
    }

    /// Signs that it may not have been read as its author meant. More may come as it is read.
    pub fn warnings(&self) -> &[String] {
        &self.description.warnings
    }

    /// How many accesses at its start only set up memory, and should not be measured.
    pub fn setup_accesses(&self) -> u64 {
        self.description.setup_accesses
    }

    /// How many accesses it has in all, if that is known before they are read.
    pub fn total_accesses(&self) -> Option<u64> {
        self.description.length
    }

    /// The size of the data that a built-in program works on, or 0. Each page of it takes host memory
    /// once the program touches it.
    pub fn heap_bytes(&self) -> u64 {
        self.description.heap_bytes
    }
}

fn keep_new(kept: &mut Vec<String>, fresh: &mut Vec<String>) {
    for remark in fresh.drain(..) {
        if !kept.contains(&remark) {
            kept.push(remark);
        }
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace")
            .field("name", &self.name)
            .field("description", &self.description)
            .finish_non_exhaustive()
    }
}
