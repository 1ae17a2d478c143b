//! `sealmem store`.

mod args;
mod key;

use std::io::{self, ErrorKind, Read};

use sealmem::Size;
use sealmem::store::{Error, FileAnchor, Options, SealedFile};
use serde_json::{Value, json};

use self::args::StoreArgs;
pub(crate) use self::args::StoreCommand;
use crate::cli::failure::{Failure, Outcome, Status};
use crate::cli::output;

/// Bytes move this many at a time, at multiples of it, so that pages stay whole.
const CHUNK_BYTES: u64 = 256 << 10;

pub(crate) fn run(command: &StoreCommand) -> Outcome {
    // Past `ulimit -f` a write then fails as on a full disk, and does not kill the process.
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    match command {
        StoreCommand::Create { store, size } => create(store, size.0),
        StoreCommand::Write { store, at, len } => write(store, at.0, len.map(|it| it.0)),
        StoreCommand::Read { store, at, len } => read(store, at.0, len.map(|it| it.0)),
        StoreCommand::Verify { store, json } => verify(store, *json),
        StoreCommand::Info { store, json } => info(store, *json),
    }
    .map(|()| Status::Held)
}

fn create(store: &StoreArgs, size: u64) -> Result<(), Failure> {
    // These remedies would destroy a store that exists, so no other command gives them.
    let with =
        |failure: Failure, remedy| Failure::bad_input(format!("{}{remedy}", failure.message));
    let key = key::load(store.key_file.as_deref())
        .map_err(|failure| with(failure, ". `head -c 32 /dev/urandom > new.key` makes a key"))?;
    match store.options().create(&store.file, size, &key, FileAnchor::new(&store.anchor)) {
        Err(Error::Io(error)) if error.kind() == ErrorKind::AlreadyExists => {
            Err(with(store.blame(Error::Io(error)), "; choose another name"))
        }
        created => created.map(drop).map_err(|error| store.blame(error)),
    }
}

fn write(store: &StoreArgs, start: u64, length: Option<u64>) -> Result<(), Failure> {
    let mut file = store.open(store.options())?;
    let (mut at, mut chunk, mut input) = (start, Vec::new(), io::stdin().lock());
    loop {
        chunk.clear();
        (&mut input).take(to_boundary(at)).read_to_end(&mut chunk).map_err(|error| {
            Failure::trouble(format!("cannot read standard input, so nothing was written: {error}"))
        })?;
        file.write_at(at, &chunk).map_err(|error| match error {
            Error::OutOfRange { size, .. } => Failure::bad_input(format!(
                "{}: the store has {size} bytes, and the input does not fit in it at offset {start}; \
                 nothing was written. Write less, or create a larger store",
                store.file.display()
            )),
            other => store.blame(other),
        })?;
        let is_last = (chunk.len() as u64) < to_boundary(at);
        at += chunk.len() as u64;
        if is_last {
            break;
        }
    }
    match length {
        Some(length) if length != at - start => Err(Failure::bad_input(format!(
            "{}: the input has {} bytes and not {length}, so nothing was written; check what fed it, \
             or --len",
            store.file.display(),
            at - start
        ))),
        _ => file.commit().map_err(|error| store.blame(error)),
    }
}

fn read(store: &StoreArgs, mut at: u64, length: Option<u64>) -> Result<(), Failure> {
    let mut file = store.open(store.options().read_only(true))?;
    let size = file.size();
    let length = length.unwrap_or(size.saturating_sub(at));
    let end = at.checked_add(length).filter(|end| *end <= size).ok_or_else(|| {
        Failure::bad_input(format!(
            "{}: {length} bytes at offset {at} do not lie within the store's {size} bytes; lower \
             --at or --len",
            store.file.display()
        ))
    })?;
    let (mut buffer, mut verified) = (vec![0; CHUNK_BYTES as usize], Ok(()));
    output::print_with(|out| {
        while at < end {
            let chunk = &mut buffer[..to_boundary(at).min(end - at) as usize];
            verified = file.read_at(at, chunk);
            if verified.is_err() {
                break;
            }
            out.write_all(chunk)?;
            at += chunk.len() as u64;
        }
        Ok(())
    })?;
    verified.map_err(|error| store.blame(error))
}

fn verify(store: &StoreArgs, is_json: bool) -> Result<(), Failure> {
    let mut file = store.open(store.options().read_only(true))?;
    file.verify().map_err(|error| store.blame(error))?;
    if is_json {
        return output::print_json(&describe(store, &file));
    }
    let (name, commit) = (store.file.display(), file.commits());
    output::print(format_args!("{name} is intact, and at its latest commit, number {commit}.\n"))
}

fn info(store: &StoreArgs, is_json: bool) -> Result<(), Failure> {
    let file = store.open(store.options().read_only(true))?;
    if is_json {
        return output::print_json(&describe(store, &file));
    }
    let disk = disk_bytes(store).map(|bytes| ["on disk".to_owned(), format!("{:#}", Size(bytes))]);
    let rows = [
        ["size".to_owned(), format!("{:#} ({} bytes)", Size(file.size()), file.size())],
        ["commits".to_owned(), file.commits().to_string()],
        ["id".to_owned(), hex::encode(file.id())],
        ["format".to_owned(), file.format_version().to_string()],
    ];
    output::print(output::columns(rows.into_iter().chain(disk)))
}

fn describe(store: &StoreArgs, file: &SealedFile) -> Value {
    json!({
        "schema": 1,
        "size_bytes": file.size(),
        "commits": file.commits(),
        "id": hex::encode(file.id()),
        "format_version": file.format_version(),
        "disk_bytes": disk_bytes(store),
    })
}

/// What the file takes without its holes.
#[cfg(unix)]
fn disk_bytes(store: &StoreArgs) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::blocks(&store.file.metadata().ok()?) * 512)
}

#[cfg(not(unix))]
fn disk_bytes(_: &StoreArgs) -> Option<u64> {
    None
}

fn to_boundary(offset: u64) -> u64 {
    CHUNK_BYTES - offset % CHUNK_BYTES
}

impl StoreArgs {
    fn options(&self) -> Options {
        self.cache.map_or_else(Options::new, |size| Options::new().cache_bytes(size.0))
    }

    fn open(&self, options: Options) -> Result<SealedFile, Failure> {
        let key = key::load(self.key_file.as_deref())?;
        options.open(&self.file, &key, FileAnchor::new(&self.anchor)).map_err(|it| self.blame(it))
    }

    /// Gives `error` its exit code, and the names of the files that it is about.
    fn blame(&self, error: Error) -> Failure {
        let (file, anchor) = (self.file.display(), self.anchor.display());
        let about = match &error {
            Error::NoAnchor | Error::BadAnchor | Error::AnchorTaken | Error::Anchor(_) => {
                anchor.to_string()
            }
            Error::WrongKey => match &self.key_file {
                Some(key) => format!("{file} with {}", key.display()),
                None => format!("{file} with {}", key::VARIABLE),
            },
            Error::Altered { .. }
            | Error::NotAStore
            | Error::Busy
            | Error::Io(_)
            | Error::Size { .. } => file.to_string(),
            _ => format!("{file} with {anchor}"),
        };
        let remedy = match &error {
            Error::Io(source) | Error::Anchor(source) => match source.kind() {
                ErrorKind::NotFound | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
                    Some("check the path")
                }
                _ => None,
            },
            _ => None,
        };
        let is_in_doubt = matches!(error, Error::InDoubt { .. });
        let Failure { status, message } = Failure::from(error).within(about);
        match remedy {
            Some(remedy) => Failure::bad_input(format!("{message}; {remedy}")),
            None if is_in_doubt => {
                let message = format!("{message}. `store write --at 0` with no input settles it");
                Failure { status, message }
            }
            None => Failure { status, message },
        }
    }
}
