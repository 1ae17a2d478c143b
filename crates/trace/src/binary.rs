//! Recognising binary traces, and reading their records whole.

pub(crate) mod champsim;
pub(crate) mod dynamorio;
pub(crate) mod gem5;

use std::io::{self, BufReader, Read};

use crate::source::{Description, Source};
use crate::unpack::{Start, Stream, decompress, look_ahead, read_failure};
use crate::{Error, ErrorKind, Format, Syntax, foreign};

/// How much of a file detection looks at. It is a whole number of ChampSim records of either size.
pub(crate) const SAMPLE_BYTES: usize = 192 << 10;

/// The binary format of a file, or `None` if it is to be read as text.
pub(crate) fn format_of(start: &Start, syntax: &Syntax) -> Result<Option<Format>, Error> {
    let wanted = match syntax {
        Syntax::Detected => None,
        Syntax::Format(format) => Some(*format),
        Syntax::Columns(_) => Some(Format::Columns),
    };
    let fitting = if dynamorio::is_start(&start.bytes) {
        vec![Format::DrMemtrace]
    } else if start.bytes.starts_with(gem5::MAGIC) {
        gem5::fitting(&start.bytes)?
    } else {
        // ChampSim's records have no mark of their own, so all that has one comes first.
        foreign::check_wrapping(&start.bytes)?;
        champsim::fitting(start)
    };
    let options = || {
        let options: Vec<_> = fitting.iter().map(|format| format!("--format {format}")).collect();
        options.join(" or ")
    };
    match (wanted, &fitting[..]) {
        (Some(wanted), _) if fitting.contains(&wanted) => Ok(Some(wanted)),
        // The text reader says that an empty file is empty, whatever its format.
        (Some(wanted), []) if wanted.is_binary() && !start.bytes.is_empty() => {
            let problem = format!("it does not start as a {wanted} trace does");
            let advice =
                format!("That is: {}. Leave out --format to have it detected.", wanted.shape());
            Err(Error::new(ErrorKind::Malformed, problem).advising(advice))
        }
        (_, []) => Ok(None),
        (Some(wanted), _) => {
            let problem = format!("this is no {wanted} trace, which is: {}", wanted.shape());
            let advice = format!("The file fits {}.", options());
            Err(Error::new(ErrorKind::Malformed, problem).advising(advice))
        }
        (None, [Format::Champsim, _]) => {
            let problem = "the format is ambiguous: it fits ChampSim's records of both sizes";
            Err(Error::new(ErrorKind::Ambiguous, problem).advising(format!("Pass {}.", options())))
        }
        (None, [best, ..]) => Ok(Some(*best)),
    }
}

pub(crate) fn open(
    name: &str,
    format: Format,
    start: &Start,
    stream: Stream,
) -> Result<(Box<dyn Source>, Description), Error> {
    let mut description = describe(format);
    let source: Box<dyn Source> = if format == Format::DrMemtrace {
        Box::new(dynamorio::Threads::new(vec![(name.to_owned(), stream)]))
    } else if let Some(layout) = champsim::Layout::of(format) {
        Box::new(champsim::Reader::new(layout, Records::new(stream)))
    } else {
        Box::new(gem5::Reader::open(format, &start.bytes, Records::new(stream), &mut description)?)
    };
    Ok((source, description))
}

/// The files of a DynamoRIO recording, each with its name.
pub(crate) fn open_threads(
    threads: Vec<(String, impl Read + Send + 'static)>,
) -> Result<(Box<dyn Source>, Description), Error> {
    let mut description = describe(Format::DrMemtrace);
    if threads.len() > 1 {
        description.assumptions.push(format!(
            "Its {} threads run on one core, and take turns by their timestamps. Their files with --shared are a core each.",
            threads.len()
        ));
    }
    let mut streams = Vec::new();
    for (name, reader) in threads {
        let (start, mut stream) = look_ahead(decompress(reader), 512);
        if !dynamorio::is_start(&start.bytes) {
            let unreadable = io::copy(&mut stream.by_ref().take(512), &mut io::sink()).err();
            let cause = unreadable
                .map(|error| read_failure(&error, 0))
                .or(foreign::check_wrapping(&start.bytes).err());
            let stranger = || {
                Error::new(
                    ErrorKind::Malformed,
                    "it does not start as a drmemtrace thread does; move it out of the folder",
                )
            };
            return Err(cause.unwrap_or_else(stranger).in_file(&name));
        }
        streams.push((name, stream));
    }
    Ok((Box::new(dynamorio::Threads::new(streams)), description))
}

fn describe(format: Format) -> Description {
    Description {
        format: Some(format),
        level: format.level(),
        clock: format.clock(),
        ..Description::default()
    }
}

/// A stream, and how many records have been taken from it.
struct Records {
    stream: BufReader<Stream>,
    done: u64,
}

impl Records {
    fn new(stream: Stream) -> Self {
        Self { stream: BufReader::with_capacity(64 << 10, stream), done: 0 }
    }

    /// Fills `bytes`, unless the file ends just before them.
    #[inline]
    fn take_unless_ended(&mut self, bytes: &mut [u8]) -> Result<bool, Error> {
        if self.stream.buffer().is_empty() && self.is_ended()? {
            return Ok(false);
        }
        self.take(bytes).map(|()| true)
    }

    #[inline]
    fn take(&mut self, mut bytes: &mut [u8]) -> Result<(), Error> {
        // Not `read_exact`, which would hide whether the file or its compression ended.
        while !bytes.is_empty() {
            match self.stream.read(bytes).map_err(|error| read_failure(&error, self.done))? {
                0 => return Err(self.cut_off()),
                count => bytes = &mut bytes[count..],
            }
        }
        Ok(())
    }

    fn is_ended(&mut self) -> Result<bool, Error> {
        let filled = io::BufRead::fill_buf(&mut self.stream);
        filled.map(<[u8]>::is_empty).map_err(|error| read_failure(&error, self.done))
    }

    #[cold]
    fn cut_off(&self) -> Error {
        let problem = format!(
            "it is cut off inside a record, after {} records; fetch the file again",
            self.done
        );
        Error::new(ErrorKind::Damaged, problem)
    }

    #[cold]
    fn malformed(&self, problem: &str) -> Error {
        Error::new(ErrorKind::Malformed, format!("record {}: {problem}", self.done + 1))
    }
}
