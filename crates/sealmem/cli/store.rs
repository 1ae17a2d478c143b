//! `sealmem store`.

mod args;
mod errors;
mod key;
mod report;
mod transfer;

use std::io::ErrorKind;

use sealmem::store::{Error, FileAnchor, Options, SealedFile};

pub(crate) use self::args::StoreCommand;
use self::args::{CopyArgs, StoreArgs};
use crate::cli::failure::{CommandResult, Failure, Status};

pub(crate) fn run(command: &StoreCommand) -> CommandResult {
    // Past `ulimit -f` a write then fails as on a full disk, and does not kill the process.
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    sealmem::Backend::from_env()?;
    match command {
        StoreCommand::Keygen { file } => key::generate(file)?,
        StoreCommand::Create { store, size } => create(store, size.0)?,
        StoreCommand::Write(args) => transfer::write(args)?,
        StoreCommand::Read { store, at, len } => transfer::read(store, at.0, len.map(|len| len.0))?,
        StoreCommand::Resize { store, size } => resize(store, size.0)?,
        StoreCommand::Copy(args) => copy(args)?,
        StoreCommand::Verify { store, json } => report::verify(store, *json)?,
        StoreCommand::Info { store, json } => report::info(store, *json)?,
    }
    Ok(Status::Passed)
}

fn create(store: &StoreArgs, size: u64) -> Result<(), Failure> {
    let key = key::load_for_new_store(store.key_file.as_deref())?;
    let created = store.options().create(&store.file, size, &key, FileAnchor::new(&store.anchor));
    created.map(drop).map_err(|error| store.explain(error))
}

fn resize(store: &StoreArgs, size: u64) -> Result<(), Failure> {
    let mut file = store.open_to_write()?;
    file.set_size(size).and_then(|()| file.commit()).map_err(|error| store.explain(error))
}

fn copy(args: &CopyArgs) -> Result<(), Failure> {
    let from = &args.from;
    let to = StoreArgs {
        file: args.to.clone(),
        anchor: args.to_anchor.clone(),
        key_file: args.to_key_file.clone().or_else(|| from.key_file.clone()),
        cache: None,
    };
    // A key may come from a pipe, which can be read only once.
    let old_key = key::load(from.key_file.as_deref())?;
    let source = from.open(from.options().read_only(true), &old_key)?;
    let new_key = match &args.to_key_file {
        Some(path) => key::load_for_new_store(Some(path))?,
        None => old_key,
    };

    let anchor = FileAnchor::new(&to.anchor);
    let copied = if args.salvage {
        source.salvage_to(&to.file, &new_key, anchor)
    } else {
        source.copy_to(&to.file, &new_key, anchor).map(|()| Vec::new())
    };
    let damage = copied.map_err(|error| match error {
        Error::Altered { .. } | Error::Superseded => from.explain(error),
        Error::Io(ref source) if source.kind() != ErrorKind::AlreadyExists => {
            to.explain(error).within(format_args!("copying {}", from.file.display()))
        }
        _ => to.explain(error),
    })?;
    if damage.is_empty() {
        return Ok(());
    }
    report::print_damage(&damage)?;
    let outcome = format!("{} has the rest, and zeros there", to.file.display());
    Err(report::damage_failure(from, &damage, &outcome))
}

impl StoreArgs {
    fn options(&self) -> Options {
        self.cache.map_or_else(Options::new, |size| Options::new().cache_bytes(size.0))
    }

    fn open_to_read(&self) -> Result<SealedFile, Failure> {
        self.open(self.options().read_only(true), &key::load(self.key_file.as_deref())?)
    }

    fn open_to_write(&self) -> Result<SealedFile, Failure> {
        let key = key::load(self.key_file.as_deref())?;
        if key.is_constant() {
            return Err(self.explain(Error::ConstantKey));
        }
        self.open(self.options(), &key)
    }

    fn open(&self, options: Options, key: &sealmem::store::Key) -> Result<SealedFile, Failure> {
        let opened = options.open(&self.file, key, FileAnchor::new(&self.anchor));
        opened.map_err(|error| self.explain(error))
    }
}
